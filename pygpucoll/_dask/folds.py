"""What runs on the workers. Each kind of fold has three steps:

summarize(*chunks)       a small host value that stands for a chunk, or None if it is empty
combine(earlier, later)  the summary of two neighbouring runs of chunks
scan(initial, summary of all earlier chunks, extend, *chunks)   one chunk of the result
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import pygpucoll


def _on_host(value: Any) -> Any:
    return value.get() if hasattr(value, "__cuda_array_interface__") else value


@dataclass(frozen=True)
class Along:
    axes: tuple[int, ...]
    dtype: np.dtype[Any]
    device: str | None
    reverse: bool = False

    @property
    def wide(self) -> np.dtype[Any]:
        """The accumulator's type."""
        return self.dtype if self.dtype.kind in "biu" else np.promote_types(self.dtype, np.float64)

    def is_empty(self, chunk: Any) -> bool:
        return any(chunk.shape[axis] == 0 for axis in self.axes)

    def rounded(self, chunk: Any) -> Any:
        """A chunk that gives the same result whether it is then read as `dtype` or as `wide`."""
        if self.wide == self.dtype or np.can_cast(chunk.dtype, self.dtype):
            return chunk
        # Over no axes, max is a cast with the kernels' own rounding.
        return pygpucoll.reduce(chunk, "max", axis=(), dtype=self.dtype, device=self.device)

    def lanes_of(self, initial: Any) -> Any:
        return _on_host(initial).squeeze(self.axes) if np.ndim(initial) else _on_host(initial)


class Total(NamedTuple):
    value: Any
    finite: Any  # for real products: the lanes whose inputs are all finite


@dataclass(frozen=True)
class Fold(Along):
    op: Any = "sum"
    ignore_nan: bool = False
    exclusive: bool = False

    @property
    def picks(self) -> bool:
        """Under any other operator, a NaN total was made by the arithmetic and is not ignored."""
        return self.op in ("min", "max", np.minimum, np.maximum, np.fmin, np.fmax)

    def reduce(self, a: Any, **options: Any) -> Any:
        usual: dict[str, Any] = {"axis": 0, "dtype": self.wide, "ignore_nan": self.ignore_nan}
        options = usual | {"device": "cpu"} | options
        return np.asarray(_on_host(pygpucoll.reduce(a, self.op, **options)))

    def summarize(self, chunk: Any) -> Total | None:
        if self.is_empty(chunk):
            return None
        chunk = self.rounded(chunk)
        value = self.reduce(chunk, axis=self.axes, device=self.device)
        if self.op not in ("prod", np.multiply) or self.wide.kind != "f":
            return Total(value, None)
        finite = np.isfinite(value)
        if not finite.all():
            unbounded = np.isinf(chunk) if self.ignore_nan else ~np.isfinite(chunk)
            finite = ~_on_host(unbounded.any(axis=self.axes))
        return Total(value, finite)

    def combine(self, earlier: Total, later: Total) -> Total:
        ignore_nan = self.ignore_nan and self.picks
        value = self.reduce(later.value[np.newaxis], initial=earlier.value, ignore_nan=ignore_nan)
        if later.finite is None:
            return Total(value, None)
        # Zero times a product that merely overflowed is zero.
        finite = earlier.finite & later.finite
        return Total(np.where(finite & np.isnan(value), 0, value), finite)

    def carry(self, initial: Any, total: Total | None) -> Any:
        """What goes in front of the chunk that follows those of `total`."""
        initial = self.lanes_of(initial)
        if total is None or initial is None:
            return initial if total is None else total.value
        start = self.reduce(np.empty((0, *total.value.shape), self.wide), initial=initial)
        return self.combine(Total(start, np.isfinite(start)), total).value

    def total(self, initial: Any, total: Total | None, lanes: tuple[int, ...]) -> Any:
        ignore_nan = self.ignore_nan and total is None
        nothing, carry = np.empty((0, *lanes), self.dtype), self.carry(initial, total)
        return self.reduce(nothing, initial=carry, dtype=self.dtype, ignore_nan=ignore_nan)

    def options(self) -> dict[str, Any]:
        shared = {"axis": self.axes[0], "dtype": self.dtype, "reverse": self.reverse}
        return shared | {"ignore_nan": self.ignore_nan, "device": self.device}

    def scan(
        self, initial: Any, total: Total | None, extend: bool, chunk: Any, out: Any = None
    ) -> Any:
        carry = self.carry(initial, total)
        options = self.options() | {"initial": carry, "out": out}
        if self.exclusive:
            result = pygpucoll.exclusive_scan(chunk, self.op, **options)
        else:
            result = pygpucoll.inclusive_scan(chunk, self.op, include_initial=extend, **options)
        if self.ignore_nan and not self.picks and total is not None and np.isnan(carry).any():
            lost = np.asarray(np.expand_dims(np.isnan(carry), self.axes), like=result)
            np.copyto(result, np.full_like(result, np.nan, shape=()), where=lost)
        return result


class OpenSegment(NamedTuple):
    """`entry` and `exit` are the first and last flag or key, in the order of the scan."""

    total: Total  # of the segment that is still open at the exit
    closed: bool  # whether that segment starts after the entry
    entry: Any
    exit: Any


@dataclass(frozen=True)
class SegmentedFold:
    fold: Fold
    by_keys: bool

    @property
    def axes(self) -> tuple[int, ...]:
        return self.fold.axes

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.fold.dtype

    @property
    def reverse(self) -> bool:
        return self.fold.reverse

    def breaks(self, before: Any, after: Any) -> Any:
        """Whether a segment ends between neighbours, which are given in the order of the scan."""
        if self.by_keys:
            return before != after
        return (before if self.reverse else after) != 0

    def in_order(self, marks: Any) -> Any:
        return marks.reshape(-1)[:: -1 if self.reverse else 1]

    def run_length(self, marks: Any, backwards: bool) -> int:
        """The length of the first or the last segment of marks that are in the scan's order."""
        breaks = self.breaks(marks[:-1], marks[1:])[:: -1 if backwards else 1]
        return int(breaks.argmax()) + 1 if breaks.any() else len(marks)

    def part(self, n: int, start: int, stop: int) -> tuple[slice, ...]:
        """The index of the elements from start to stop, counted in the order of the scan."""
        along = slice(n - stop, n - start) if self.reverse else slice(start, stop)
        return (*[slice(None)] * self.axes[0], along)

    def summarize(self, chunk: Any, marks: Any) -> OpenSegment | None:
        marks = self.in_order(marks)
        n, length = len(marks), self.run_length(marks, backwards=True)
        total = self.fold.summarize(chunk[self.part(n, n - length, n)])
        if total is None:
            return None
        return OpenSegment(
            total, length < n, *(_on_host(m.copy()) for m in (marks[:1], marks[-1:]))
        )

    def combine(self, earlier: OpenSegment, later: OpenSegment) -> OpenSegment:
        if later.closed or self.breaks(earlier.exit, later.entry).any():
            return OpenSegment(later.total, True, earlier.entry, later.exit)
        total = self.fold.combine(earlier.total, later.total)
        return OpenSegment(total, earlier.closed, earlier.entry, later.exit)

    def scan(
        self, initial: Any, earlier: OpenSegment | None, extend: bool, chunk: Any, marks: Any
    ) -> Any:
        """The segment that earlier chunks left open is a plain scan; the rest needs no carry."""
        result, ordered = np.empty_like(chunk, self.dtype), self.in_order(marks)
        n, continued = len(ordered), 0
        if earlier is not None and not self.breaks(earlier.exit, _on_host(ordered[:1])).any():
            continued = self.run_length(ordered, backwards=False)
            head = self.part(n, 0, continued)
            self.fold.scan(initial, earlier.total, extend, chunk[head], result[head])
        rest = self.part(n, continued, n)
        options = self.fold.options()
        options |= {"exclusive": self.fold.exclusive, "out": result[rest]}
        options["keys" if self.by_keys else "flags"] = marks[rest].reshape(-1)
        pygpucoll.segmented_scan(chunk[rest], self.fold.op, initial=_on_host(initial), **options)
        return result


class Affine(NamedTuple):
    """The map from the state before some chunks to the state after them."""

    gain: Any
    offset: Any

    def __call__(self, state: Any) -> Any:
        with np.errstate(all="ignore"):
            # A zero decay forgets even a NaN, and a gain that overflowed leaves zero at zero.
            forgotten = (self.gain == 0) | ((state == 0) & np.isinf(self.gain))
            return np.where(forgotten, self.offset, self.gain * state + self.offset)


@dataclass(frozen=True)
class Recurrence(Along):
    decay_varies: bool = False  # along the axis

    def run(self, x: Any, decay: Any, **options: Any) -> Any:
        if not hasattr(x, "__cuda_array_interface__"):
            decay = _on_host(decay)
        return pygpucoll.linear_recurrence(
            decay, x, axis=self.axes[0], reverse=self.reverse, device=self.device, **options
        )

    def summarize(self, x: Any, decay: Any) -> Affine | None:
        if self.is_empty(x):
            return None
        (axis,) = self.axes
        if self.decay_varies:
            product = _on_host(pygpucoll.reduce(decay, "prod", axis=axis, dtype=self.wide))
            gain = np.where(_on_host(decay.all(axis=axis)), product, 0)
        else:
            with np.errstate(all="ignore"):
                gain = np.asarray(self.lanes_of(decay)).astype(self.wide) ** x.shape[axis]
        states = self.run(self.rounded(x), decay, dtype=self.wide)
        last = np.moveaxis(states, axis, 0)[0 if self.reverse else -1]
        return Affine(gain, _on_host(last.copy()))

    def combine(self, earlier: Affine, later: Affine) -> Affine:
        with np.errstate(all="ignore"):
            gain = np.where((earlier.gain == 0) | (later.gain == 0), 0, earlier.gain * later.gain)
        return Affine(gain, later(earlier.offset))

    def scan(self, initial: Any, earlier: Affine | None, extend: bool, x: Any, decay: Any) -> Any:
        initial = self.lanes_of(initial)
        if earlier is not None:
            initial = earlier(np.asarray(0 if initial is None else initial).astype(self.wide))
        return self.run(x, decay, initial=initial, dtype=self.dtype)
