"""`group_by` for keys on a GPU. The groups live in one array from the first column's library."""

from pygpucoll import _core
from pygpucoll._groups.groups import Groups
from pygpucoll._interchange import library_of
from pygpucoll._library import Library
from pygpucoll._segments import segmented_reduce
from pygpucoll._types import Array

_MOST_KEYS = 2**31 - 2  # PGC_MOST_GPU_GROUPS


def _length_of(columns: tuple[Array, ...]) -> int:
    shapes = [tuple(column.shape) for column in columns]
    for shape in shapes:
        if len(shape) != 1:
            raise ValueError(f"a column of keys must have one dimension, not {len(shape)}")
        if shape != shapes[0]:
            raise ValueError(
                f"the columns of keys have unequal lengths: {shapes[0][0]} and {shape[0]}"
            )
    n: int = shapes[0][0]
    if n > _MOST_KEYS:
        raise ValueError(f"on a GPU, group_by takes at most {_MOST_KEYS} keys, not {n}")
    return n


def _maker_of(column: Array) -> Library:
    library = library_of(column)
    if library is None or type(library).allocate is Library.allocate:
        raise TypeError(
            f"group_by cannot make a new {type(column).__name__} for the groups: "
            "on a GPU, pass CuPy, PyTorch or JAX arrays"
        )
    return library


def group_on_gpu(columns: tuple[Array, ...]) -> Groups:
    libraries = [_maker_of(column) for column in columns]
    n = _length_of(columns)
    # csrc/cuda/gpu.h says what this holds.
    memory, source = libraries[0].allocate(columns[0], (4 * n + 2,), None, "int32", None)
    count = _core.sort_keys(columns, source)
    first = 3 * n + n % 2
    ids, counts = memory[:n], memory[first + 1 : first + 1 + count] - memory[first : first + count]
    unnamed = Groups(ids, (counts,), counts, memory)
    # Any of a group's keys will do.
    keys = tuple(segmented_reduce(column, "max", groups=unnamed) for column in columns)
    return Groups(ids, keys, counts, memory)
