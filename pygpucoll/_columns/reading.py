"""From any library's column or frame to a `Column`."""

import importlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pygpucoll._columns import arrow, holds_columns, maker_of, text
from pygpucoll._columns.arrow_abi import Chunk, Field, export
from pygpucoll._columns.column import Column, decoded, frame, stacked

# By the start of an Arrow format.
_TYPE_NAMES = {
    **dict.fromkeys(["u", "U", "vu"], "string"),
    **dict.fromkeys(["z", "Z", "vz", "w:"], "binary"),
    **dict.fromkeys(["+l", "+L", "+v"], "list"),
    "d:": "decimal",
    "tt": "time of day",
    "ti": "interval",
}


def pandas_reader() -> Any:
    """Its import needs pandas."""
    return importlib.import_module("pygpucoll._columns.pandas")


def _is_pandas_frame(value: Any) -> bool:
    return maker_of(value) == "pandas" and value.ndim == 2 and hasattr(value, "columns")


def unwrapped(value: Any) -> Any:
    """The array that a pandas column is made of, which may be NumPy's or Arrow's."""
    if _is_pandas_frame(value):
        return np.empty(value.shape, "V0")  # only its shape will be looked at, and refused
    return pandas_reader().array_of(value) if maker_of(value) == "pandas" else value


def _joined(value: Any) -> Any:
    """In one chunk, if its library can see to that. Each chunk costs us microseconds."""
    maker = maker_of(value)
    if maker == "polars" and hasattr(value, "rechunk"):
        return value.rechunk()
    if maker != "pyarrow" or not hasattr(value, "combine_chunks"):
        return value
    columns = getattr(value, "columns", [value])
    # pyarrow cannot join every kind of dictionary.
    is_plain = importlib.import_module("pyarrow.types").is_primitive
    if any(c.num_chunks > 1 for c in columns) and all(is_plain(c.type) for c in columns):
        return value.combine_chunks()
    return value


def _exported(value: Any) -> tuple[Field, Iterator[Chunk]]:
    value = _joined(value)
    if maker_of(value) != "polars" or not hasattr(value, "to_frame"):
        return export(value)
    # In many versions of Polars 1, a Series of times or categories streams only inside a frame,
    # and an Enum does not say that it is ordered.
    table, chunks = export(value.to_frame())
    field = table.children[0]._replace(ordered=type(value.dtype).__name__ == "Enum")
    return field, (chunk.child(0, chunk.start, chunk.length) for chunk in chunks)


def _read_pandas_frame(table: Any, name: str) -> Column:
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in set(table.dtypes)}
    if kinds <= set("iufc") or kinds == {"b"}:  # with no copy, if they lie in one block
        return Column(np.asarray(table))
    columns = [read(column, f"{name}[{label!r}]") for label, column in table.items()]
    return frame(columns, list(table.columns), len(table))


def _read_unknown(value: Any, field: Field, part: Field, name: str) -> Column:
    # Polars makes floats of decimals and wide integers that stand beside floats.
    beside_floats = any(child.format in ("f", "g") for child in field.children)
    if maker_of(value) == "polars" and beside_floats and part.format[:2] in ("d:", "_p"):
        return Column(np.asarray(value))
    where = name if part is field or not field.children else f"{name}[{part.name!r}]"
    kind = _TYPE_NAMES.get(part.format[:2], repr(part.format))
    raise TypeError(f"{where}: the Arrow type {kind} is not supported; use numbers or times")


def read(value: Any, name: str) -> Column:
    """Numbers or times, with no dictionary. Other types are refused here or by the extension."""
    if _is_pandas_frame(value):
        return _read_pandas_frame(value, name)
    value = unwrapped(value)
    maker = maker_of(value)
    if maker is None:
        if isinstance(value, Sequence) and holds_columns(value):
            return stacked([read(item, name) for item in value], range(len(value)))
        return Column(np.asarray(value))
    if maker == "pandas":
        return decoded(pandas_reader().read(value))
    field, chunks = _exported(value)
    if part := arrow.unknown_part(field, text=False):
        return _read_unknown(value, field, part, name)
    return decoded(arrow.read(field, chunks))


def read_keys(value: Any, name: str) -> Column:
    """A column of any type that can be compared, after `unwrapped`."""
    maker = maker_of(value)
    if maker is None:
        return Column(np.asarray(value))
    if maker == "pandas":
        column: Column = pandas_reader().read_keys(value)
        return column
    if text.has_factoriser(value):
        return text.factorized(value)
    field, chunks = _exported(value)
    if field.format == "+s" and not hasattr(value, "type"):
        raise ValueError(f"{name} must have one dimension, but is a table")
    part = field if field.format == "+s" else arrow.unknown_part(field, text=True)
    if part is None:
        return arrow.read(field, chunks)
    if maker == "arrow":
        return _read_unknown(value, field, part, name)
    objects = value.to_list() if maker == "polars" else value.to_pylist()
    return Column(np.fromiter(objects, object, len(objects)))
