"""A column as NumPy arrays, whichever library it came from."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Values: TypeAlias = np.ndarray[Any, Any]

# Elements at a time. NumPy's temporaries then stay in cache, and Ctrl-C is seen in between.
BLOCK = 1 << 16


class Column(NamedTuple):
    values: Values  # anything at all where they are null
    nulls: Values | None = None  # bools of the same shape, or None if none is true
    dictionary: "Dictionary | None" = None  # if there is one, `values` are indices into it


class Dictionary(NamedTuple):
    entries: Column
    ordered: bool = False  # keys sort by their place here, and not by value
    distinct: bool = False  # it is known that no two entries are equal


def with_nulls(values: Values, nulls: Values | None) -> Column:
    return Column(values, nulls if nulls is not None and nulls.any() else None)


def either(first: Values | None, second: Values | None) -> Values | None:
    """The union of two sets of nulls."""
    if first is None or second is None:
        return second if first is None else first
    union: Values = first | second
    return union


def blocks(length: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, length, BLOCK))


def places(indices: Values, first: Any) -> Values:
    """As the type that NumPy indexes with."""
    if not first:
        return indices.astype(np.intp, copy=False)
    moved: Values = np.subtract(indices, first, dtype=np.intp, casting="unsafe")
    return moved


def look_up(table: Values, indices: Values, first: Any = 0, out: Values | None = None) -> Values:
    """`table[indices - first]`, where the index under a null may be anything."""
    if not len(table):
        table = np.zeros((1, *table.shape[1:]), table.dtype)
    if out is None:
        out = np.empty((len(indices), *table.shape[1:]), table.dtype)
    for block in blocks(len(indices)):
        table.take(places(indices[block], first), axis=0, out=out[block], mode="clip")
    return out


def decoded(column: Column) -> Column:
    if column.dictionary is None:
        return column
    entries = decoded(column.dictionary.entries)
    nulls = None if entries.nulls is None else look_up(entries.nulls, column.values)
    return with_nulls(look_up(entries.values, column.values), either(column.nulls, nulls))


def _all_nulls(columns: Sequence[Column]) -> list[Values]:
    return [np.zeros(c.values.shape, bool) if c.nulls is None else c.nulls for c in columns]


def concatenated(chunks: Sequence[Column]) -> Column:
    if len(chunks) == 1:
        return chunks[0]
    has_nulls = any(chunk.nulls is not None for chunk in chunks)
    nulls = np.concatenate(_all_nulls(chunks)) if has_nulls else None
    if (first := chunks[0].dictionary) is None:
        return Column(np.concatenate([chunk.values for chunk in chunks]), nulls)
    if all(chunk.dictionary is first for chunk in chunks):
        return Column(np.concatenate([chunk.values for chunk in chunks]), nulls, first)
    # The dictionaries are put end to end, each of them once.
    starts: dict[int, int] = {}
    entries, indices, total = [], [], 0
    for values, _, dictionary in chunks:
        assert dictionary is not None
        if id(dictionary) not in starts:
            starts[id(dictionary)] = total
            entries.append(dictionary.entries)
            total += len(dictionary.entries.values)
        indices.append(np.add(values, starts[id(dictionary)], dtype=np.int64))
    return Column(np.concatenate(indices), nulls, Dictionary(concatenated(entries), first.ordered))


def stacked(columns: Sequence[Column], names: Sequence[object]) -> Column:
    """Columns of one shape along a new first axis, in their common type."""
    columns = [decoded(column) for column in columns]
    first = columns[0].values
    for name, (values, _, _) in zip(names, columns, strict=True):
        kinds = {values.dtype.kind, first.dtype.kind}
        if values.dtype.kind in "OSTU":
            raise TypeError(f"the column {name!r} holds text or objects, not numbers or times")
        if len(kinds) > 1 and kinds & {"m", "M"}:
            raise TypeError(
                f"the columns {names[0]!r} of {first.dtype} and {name!r} of {values.dtype} "
                "have no common type"
            )
        if values.shape != first.shape:
            raise ValueError(
                f"the column {name!r} has the shape {values.shape}, "
                f"but {names[0]!r} has {first.shape}"
            )
    common = np.result_type(*{column.values.dtype for column in columns})
    if common.kind in "mM":
        columns = [Column(in_unit(as_times(c), common, "a column")) for c in columns]
    has_nulls = any(column.nulls is not None for column in columns)
    values = np.stack([column.values for column in columns], dtype=common)
    return Column(values, np.stack(_all_nulls(columns)) if has_nulls else None)


def frame(columns: Sequence[Column], names: Sequence[object], rows: int) -> Column:
    """A table as a matrix, in which each column is contiguous."""
    if not columns:
        return Column(np.empty((rows, 0)))
    values, nulls, _ = stacked(columns, names)
    return Column(np.moveaxis(values, 0, 1), None if nulls is None else np.moveaxis(nulls, 0, 1))


def as_times(column: Column) -> Values:
    """A column of times, with NaT for its nulls."""
    values, nulls, _ = column
    return values if nulls is None else np.where(nulls, np.array("NaT", values.dtype), values)


def in_unit(times: Values, dtype: np.dtype[Any], name: str) -> Values:
    """Times as another type of their kind. Older NumPy would let them wrap around."""
    if times.dtype == dtype:
        return times
    problem = f"{name} has a time that {dtype} cannot hold"
    try:
        cast = times.astype(dtype, casting="same_kind")
    except OverflowError as error:
        raise OverflowError(problem) from error
    is_finer = np.can_cast(times.dtype, dtype)
    if is_finer and not np.array_equal(cast.astype(times.dtype), times, equal_nan=True):
        raise OverflowError(problem)
    return cast


def first_inexact(column: Column) -> int | None:
    """Of a column's integers, the first that is not null and that float64 cannot hold."""
    values, nulls, _ = column
    if values.dtype.kind not in "iu" or values.itemsize < 8 or not values.size:
        return None
    if int(values.min()) >= -(2**53) and int(values.max()) <= 2**53:
        return None
    floats = values.astype(np.float64)
    # The largest integers round up to a float that their type cannot hold.
    np.minimum(floats, np.nextafter(float(np.iinfo(values.dtype).max), 0), out=floats)
    inexact = floats.astype(values.dtype) != values
    if nulls is not None:
        inexact &= ~nulls
    return int(values.flat[inexact.argmax()]) if inexact.any() else None
