"""The broker protocol, the simulated broker and Alpaca."""
