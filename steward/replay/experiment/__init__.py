"""A candidate against a baseline on recorded days: the figures, the verdict and what it costs."""
