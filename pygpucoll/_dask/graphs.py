"""The task graphs. A chunk is read twice: once for its summary, and once for its result."""

import functools
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from pygpucoll._dask.folds import Fold, Recurrence, SegmentedFold
from pygpucoll._dask.operands import require_sizes

AnyFold = Fold | Recurrence | SegmentedFold
FAN_IN = 8  # of a reduction's tree


class _Layer:
    """The tasks of one call."""

    def __init__(self, label: str, fold: AnyFold, operands: Sequence[Any], option: bool) -> None:
        self.label, self.token = label, tokenize(label, fold, operands, option)
        self.operands = operands
        self.tasks: dict[Any, Any] = {}

    def add(self, step: str, index: Sequence[int], function: Any, *arguments: Any) -> Any:
        key = (f"{self.label}{step}-{self.token}", *index)
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def array(self, chunks: Sequence[Any], dtype: Any) -> Any:
        name = f"{self.label}-{self.token}"
        arrays = [operand for operand in self.operands if isinstance(operand, da.Array)]
        graph = HighLevelGraph.from_collections(name, self.tasks, dependencies=arrays)
        meta = np.empty_like(da.utils.meta_from_array(arrays[0]), dtype, shape=(0,) * len(chunks))
        return da.Array(graph, name, tuple(chunks), meta=meta)


def _block(operand: Any, index: Sequence[int]) -> Any:
    """A scalar itself, or the block of an aligned operand that goes with the data's `index`."""
    if not isinstance(operand, da.Array):
        return operand
    places = (i if count > 1 else 0 for i, count in zip(index, operand.numblocks, strict=True))
    return TaskRef((operand.name, *places))


def _blocks_by_lane(a: Any, axes: Sequence[int]) -> list[list[tuple[int, ...]]]:
    lanes: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
    for index in np.ndindex(a.numblocks):
        lanes.setdefault(tuple(i for d, i in enumerate(index) if d not in axes), []).append(index)
    return list(lanes.values())


def _merge(fold: AnyFold, *summaries: Any) -> Any:
    """An empty chunk's summary is None, and so is that of no chunks."""
    present = [summary for summary in summaries if summary is not None]
    return functools.reduce(fold.combine, present) if present else None


def _scan_chunk(fold: AnyFold, count: int, extend: bool, initial: Any, *rest: Any) -> Any:
    return fold.scan(initial, _merge(fold, *rest[:count]), extend, *rest[count:])


def scan(fold: AnyFold, operands: Sequence[Any], initial: Any, extend: bool = False) -> Any:
    """`extend` puts the initial value in front of the result.

    Summaries merge like the digits of a binary counter, so a chunk waits for a logarithmic number
    of small tasks and for no later chunk. A chain of carries would run the chunks one by one, and
    one scan of all the summaries would keep every chunk in memory.
    """
    a, (axis,) = operands[0], fold.axes
    layer = _Layer("scan", fold, [*operands, initial], extend)
    for lane in _blocks_by_lane(a, fold.axes):
        earlier: list[Any] = []  # summaries of runs of 2^k chunks, longest first
        for count, index in enumerate(reversed(lane) if fold.reverse else lane, start=1):
            blocks = [_block(operand, index) for operand in operands]
            settings = fold, len(earlier), extend and count == 1, _block(initial, index)
            layer.add("", index, _scan_chunk, *settings, *earlier, *blocks)
            if count == len(lane):
                break
            earlier.append(layer.add("_summary", index, fold.summarize, *blocks))
            if (merged := (count & -count).bit_length()) > 1:
                earlier[-merged:] = [layer.add("_merge", index, _merge, fold, *earlier[-merged:])]
    chunks = [list(along) for along in a.chunks]
    chunks[axis][-1 if fold.reverse else 0] += extend
    return layer.array(list(map(tuple, chunks)), fold.dtype)


def _finish_reduce(fold: Fold, shapes: Any, like: Any, initial: Any, *summaries: Any) -> Any:
    lanes, shape = shapes
    total = fold.total(initial, _merge(fold, *summaries), lanes)
    return np.asarray(total.reshape(shape), like=like)[()]


def reduce(fold: Fold, a: Any, initial: Any, keepdims: bool) -> Any:
    kept = [d for d in range(a.ndim) if d not in fold.axes]
    require_sizes([a.chunks[d] for d in kept], "an axis that is not reduced")
    shown = range(a.ndim) if keepdims else kept
    chunks = [a.chunks[d] if d in kept else (1,) for d in shown]
    like = np.empty_like(da.utils.meta_from_array(a), shape=0)
    layer = _Layer("reduce", fold, [a, initial], keepdims)
    for lane in _blocks_by_lane(a, fold.axes):
        first, depth = lane[0], 0
        level = [layer.add("_summary", index, fold.summarize, _block(a, index)) for index in lane]
        while len(level) > FAN_IN:
            depth += 1
            level = [
                layer.add("_merge", (*first, depth, i), _merge, fold, *level[i : i + FAN_IN])
                for i in range(0, len(level), FAN_IN)
            ]
        index = tuple(first[d] for d in shown)
        lanes = tuple(a.chunks[d][first[d]] for d in kept)
        shape = tuple(along[i] for along, i in zip(chunks, index, strict=True))
        start = _block(initial, first)
        layer.add("", index, _finish_reduce, fold, (lanes, shape), like, start, *level)
    return layer.array(chunks, fold.dtype)
