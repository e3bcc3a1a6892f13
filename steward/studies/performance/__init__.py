"""The account's own performance and costs, against benchmarks."""
