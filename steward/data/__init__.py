"""Where evidence comes from: users' files, the generated market and the services."""
