"""Into and out of Arrow, by sharing buffers.

Arrow's own conversions (`pa.array`, `to_numpy`, a Python value as an argument) import pandas, which
would add a third of a second and 25 MB to every command that reads a file.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Cells = Any
"""A pyarrow array of trimmed strings. Null is a cell that its line ended before."""
Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]


def as_cells(texts: Sequence[str | None]) -> Cells:
    encoded = [text.encode() if text else b"" for text in texts]
    present = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [pa.py_buffer(part) for part in (present, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def as_cell(text: str) -> Any:
    return as_cells([text])[0]


def as_numpy(array: Any) -> NDArray[Any]:
    """Numbers or truth values, with no nulls. The result is read-only."""
    if array.type == pa.bool_():
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def taken(cells: Cells, rows: Rows) -> Cells:
    indices = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, indices]))


def without_nulls(cells: Cells) -> Cells:
    return cells.fill_null(as_cell("")) if cells.null_count else cells


def matches(cells: Cells, pattern: str) -> Mask:
    return as_numpy(pc.match_substring_regex(cells, pattern))
