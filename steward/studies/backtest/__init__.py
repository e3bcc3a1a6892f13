"""The core alone on daily bars: does it protect, and by which mechanism? See docs/backtest.md."""
