"""The structures of the Arrow C data and stream interfaces, and who releases them."""

import ctypes
import os
from collections.abc import Iterator
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import numpy as np

from pygpucoll._columns.column import Values

_Release = CFUNCTYPE(None, c_void_p)
_Get = CFUNCTYPE(c_int, c_void_p, c_void_p)
_DICTIONARY_ORDERED = 1


class _Exported(ctypes.Structure):
    def __del__(self) -> None:
        # A structure that lies in a capsule, or in its parent, is released with that.
        if self._b_needsfree_ and self.release:
            self.release(self.address)


class _Schema(_Exported):
    pass


class _Array(_Exported):
    pass


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", _Get),
        ("get_next", _Get),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
        ("release", _Release),
        ("private_data", c_void_p),
    )


_Schema._fields_ = (
    ("format", c_char_p),
    ("name", c_char_p),
    ("metadata", c_void_p),
    ("flags", c_int64),
    ("n_children", c_int64),
    ("children", POINTER(POINTER(_Schema))),
    ("dictionary", POINTER(_Schema)),
    ("release", _Release),
    ("private_data", c_void_p),
)
_Array._fields_ = (
    ("length", c_int64),
    ("null_count", c_int64),
    ("offset", c_int64),
    ("n_buffers", c_int64),
    ("n_children", c_int64),
    ("buffers", POINTER(c_void_p)),
    ("children", POINTER(POINTER(_Array))),
    ("dictionary", POINTER(_Array)),
    ("release", _Release),
    ("private_data", c_void_p),
)
_open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Field(NamedTuple):
    """What an ArrowSchema says."""

    format: str
    name: str
    children: list["Field"]
    dictionary: "Field | None"
    ordered: bool


class _Memory:
    def __init__(self, owner: object, address: int, dtype: np.dtype[Any], count: int) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, True),
            "typestr": dtype.str,
            "shape": (count,),
        }


class Chunk(NamedTuple):
    """Consecutive elements of an ArrowArray, which stays alive while `owner` does."""

    array: _Array
    owner: object
    start: int  # in its buffers, so with the array's own offset
    length: int

    def buffer(self, number: int, dtype: Any, start: int, count: int) -> Values:
        """A read-only view. An empty buffer need not have an address."""
        dtype = np.dtype(dtype)
        if not count:
            return np.empty(0, dtype)
        address = self.array.buffers[number] + start * dtype.itemsize
        return np.asarray(_Memory(self.owner, address, dtype, count))

    def child(self, number: int, start: int = 0, length: int | None = None) -> "Chunk":
        array = self.array.children[number].contents
        length = array.length if length is None else length
        return Chunk(array, self.owner, array.offset + start, length)

    def dictionary(self) -> "Chunk":
        return _whole(self.array.dictionary.contents, self.owner)


def _whole(array: _Array, owner: object) -> Chunk:
    return Chunk(array, owner, array.offset, array.length)


def _field(schema: _Schema) -> Field:
    return Field(
        schema.format.decode(),
        (schema.name or b"").decode(),
        [_field(schema.children[number].contents) for number in range(schema.n_children)],
        _field(schema.dictionary.contents) if schema.dictionary else None,
        bool(schema.flags & _DICTIONARY_ORDERED),
    )


def _receive(stream: _Stream, get: Any, into: Any) -> Any:
    into.address = ctypes.addressof(into)
    if code := get(ctypes.addressof(stream), into.address):
        reason = stream.get_last_error(ctypes.addressof(stream))
        text = reason.decode(errors="replace") if reason else os.strerror(code)
        raise RuntimeError(f"an Arrow stream failed: {text}")
    return into


def _chunks(stream: _Stream, capsule: object) -> Iterator[Chunk]:
    """Takes `capsule` only to keep the stream alive."""
    while (array := _receive(stream, stream.get_next, _Array())).release:
        yield _whole(array, array)


def export(value: Any) -> tuple[Field, Iterator[Chunk]]:
    if hasattr(value, "__arrow_c_array__"):
        described, capsule = value.__arrow_c_array__()
        schema = _Schema.from_address(_open_capsule(described, b"arrow_schema"))
        array = _Array.from_address(_open_capsule(capsule, b"arrow_array"))
        return _field(schema), iter([_whole(array, capsule)])
    capsule = value.__arrow_c_stream__(None)  # Polars 1.3 has no default for the schema
    stream = _Stream.from_address(_open_capsule(capsule, b"arrow_array_stream"))
    return _field(_receive(stream, stream.get_schema, _Schema())), _chunks(stream, capsule)
