"""What a record can and cannot show.

Where the data cannot support a figure (no days, no variance), the figure is None, never NaN.
"""
