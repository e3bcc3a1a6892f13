"""A language model as a mind: building its requests, parsing its replies, estimating costs."""
