"""Binary arrays as tables: NumPy's .npy, and IDX, the format of MNIST."""

import io
import math
import sys
import tokenize
from typing import Any

import numpy as np
from numpy.typing import NDArray

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def parse_array(data: bytes) -> NDArray[Any] | None:
    """The array that the bytes hold, or None if they are in neither format."""
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return _parse_npy(data)
    if len(data) >= 4 and data[:2] == b"\0\0" and data[2] in _IDX_TYPES and 0 < data[3] <= 8:
        start = 4 + 4 * data[3]
        shape = tuple(int.from_bytes(data[i : i + 4], "big") for i in range(4, start, 4))
        return _view(data, start, np.dtype(_IDX_TYPES[data[2]]), shape, fortran=False)
    return None


def _parse_npy(data: bytes) -> NDArray[Any]:
    """`np.load` would allocate whatever the header claims before it found the data short."""
    stream, npy = io.BytesIO(data), np.lib.format
    try:
        old = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        shape, fortran, dtype = read_header(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise ValueError("the header of the .npy file is damaged") from None
    if dtype.kind not in "biufU":
        raise ValueError(f"the array has dtype {dtype}; save numbers, booleans or strings")
    array = _view(data, stream.tell(), dtype, shape, fortran)
    if dtype.kind == "U" and array.view(np.uint32).max() > sys.maxunicode:
        raise ValueError("the text in the .npy file is damaged")
    # pandas takes neither half nor extended precision.
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return array.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    return array


def _view(
    data: bytes, start: int, dtype: np.dtype[Any], shape: tuple[int, ...], fortran: bool
) -> NDArray[Any]:
    if not shape or min(shape) < 1 or not dtype.itemsize:
        raise ValueError(f"an array of shape {shape} is not a table")
    if (size := math.prod(shape) * dtype.itemsize) != len(data) - start:
        raise ValueError(
            f"an array of shape {shape} takes {size:,} bytes, but the file holds "
            f"{max(0, len(data) - start):,}: it is damaged or cut short"
        )
    array = np.frombuffer(data, dtype, offset=start).reshape(shape, order="F" if fortran else "C")
    return array.astype(dtype.newbyteorder("="), order="C")


def npy_bytes(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
