"""Research: replay, re-scoring, the core backtest, statistics and the red team."""
