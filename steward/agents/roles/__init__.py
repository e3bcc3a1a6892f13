"""One file a role: what it reads, what it reports, and the rule that can fill it."""
