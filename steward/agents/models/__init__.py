"""Language models as a mind: requests, transports, replies and what they cost."""
