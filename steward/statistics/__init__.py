"""Paired tests, rank correlations, Sharpe ratios and other figures of a return series.

Where the data cannot support a figure (no days, no variance), the figure is None, never NaN.
"""
