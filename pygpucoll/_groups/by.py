"""Sorts keys into groups, on the device that they are on."""

import importlib

from pygpucoll._detour import Detour
from pygpucoll._extension import never_compiled
from pygpucoll._groups.gpu import group_on_gpu
from pygpucoll._groups.groups import Groups
from pygpucoll._interchange import library_of
from pygpucoll._library import DLPACK_ON_GPU
from pygpucoll._types import Array


def _is_on_gpu(column: Array) -> bool:
    try:
        return column.__dlpack_device__()[0] in DLPACK_ON_GPU
    except (AttributeError, BufferError, TypeError):  # Arrow raises for types that DLPack lacks
        return hasattr(column, "__cuda_array_interface__")


def _group(keys: tuple[Array, ...]) -> Groups:
    for column in keys:
        if not hasattr(column, "__dask_graph__") and (library := library_of(column)):
            library.lend(column, None, False)  # NumPy would read one that is being traced
    on_gpu = [_is_on_gpu(column) for column in keys]
    if any(on_gpu):
        if not all(on_gpu):
            raise ValueError("mixed devices: some columns of keys are on a GPU, and some are not")
        return group_on_gpu(keys)
    # Reading columns takes a good deal of code, which other calls need not import.
    ids, distinct = importlib.import_module("pygpucoll._columns.keys").factorize(keys)
    ids.flags.writeable = False
    return Groups(ids, distinct)


@never_compiled
def group_by(*keys: Array) -> Groups:
    """Sort n elements into groups by one or more columns of n keys, once for many calls.

    The groups are numbered in the ascending order of their keys. -0.0 equals 0.0. All NaN and
    nulls are one key, which comes last.

    Args:
        keys: Columns of one dimension. On a GPU they are numbers; on the host they may also be
            strings, times, categoricals and nullable columns.

    Example:
        >>> import pygpucoll
        >>> cities = pygpucoll.group_by(["Oslo", "Lima", "Oslo"])
        >>> cities.keys.tolist(), cities.ids.tolist()
        (['Lima', 'Oslo'], [1, 0, 1])
        >>> pygpucoll.segmented_reduce([1, 2, 4], groups=cities)
        array([2, 5])
    """
    try:
        return _group(keys)
    except Detour:
        raise TypeError(
            "group_by takes no keys that are traced or need gradients: detach() them, "
            "or group them outside the trace"
        ) from None
