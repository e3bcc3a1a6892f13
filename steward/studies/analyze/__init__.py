"""One desk's verdict on one symbol, apart from the trading record."""
