"""Closed-loop runs: each arm trades the days with its own book, stops and memory."""
