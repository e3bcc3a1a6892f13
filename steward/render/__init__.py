"""Blocks that describe a result, and renderers for the terminal, HTML, Markdown and DataFrames."""
