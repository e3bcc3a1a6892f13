"""Whether the numbers that agents cite are in what they were given."""
