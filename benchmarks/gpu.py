"""What the GPU groups share: their data, their clock and the rivals' calls.

To check a result at any size without a slow reference, a case picks its running sums first, as
small integers, and takes their differences as the input. Every order of adding is then exact.
"""

import ctypes
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import torch

from benchmarks import cub, harness, kernels
from benchmarks.harness import Entry, Result, Target, Unavailable, elements, require
from benchmarks.views import type_name

DEVICE = "cuda"
GIB = 1 << 30
CYCLES_PER_SECOND = 2e9  # roughly; only sizes the delay
Tensor: TypeAlias = torch.Tensor
Check = Callable[[Any], bool]


@cache
def require_gpu() -> None:
    if not torch.cuda.is_available():
        raise Unavailable("PyTorch sees no GPU")
    torch.manual_seed(0)


def trim_memory() -> None:
    """PyTorch keeps blocks of every size that it has freed, and we need room for scratch."""
    if DEVICE == "cuda":
        total = torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory
        if torch.cuda.memory_reserved() > total / 2:
            torch.cuda.empty_cache()


def integers(shape: Sequence[int], low: int, high: int, dtype: torch.dtype) -> Tensor:
    require_gpu()
    return torch.randint(low, high, tuple(shape), dtype=torch.int8, device=DEVICE).to(dtype)


def running_sums(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
    return integers(shape, 1, 101, dtype)


def earlier(values: Tensor, axis: int = 0, reverse: bool = False) -> Tensor:
    """Each element's predecessor in a scan, and zero for the first."""
    shifted = torch.zeros_like(values)
    size = values.shape[axis] - 1
    shifted.narrow(axis, int(not reverse), size).copy_(values.narrow(axis, int(reverse), size))
    return shifted


def poisoned(like: Tensor) -> Tensor:
    return torch.full(like.shape, 111, dtype=like.dtype, device=DEVICE)


def equals(expected: Tensor) -> Check:
    return lambda output: bool(torch.equal(output, expected))


def time_batch(call: Callable[[], Any], calls: int, delay: float) -> tuple[float, bool]:
    """Seconds for one call, and whether all were queued before the GPU began the first."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(int(delay * CYCLES_PER_SECOND))
    start.record()
    for _ in range(calls):
        call()
    end.record()
    ahead = not start.query()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / calls, ahead


def event_clock(call: Callable[[], Any], first: float) -> float:
    """The GPU's time for back-to-back calls, queued behind a delay that hides the host's."""
    once, _ = time_batch(call, 1, 2e-4)
    if once > 0.01:
        return once
    calls = max(2, min(40, int(0.002 / once)))
    delay = 1e-4 + calls * 3e-5
    if once < 1e-4 and not time_batch(call, calls, delay)[1]:
        delay *= 5
    return statistics.median(time_batch(call, calls, delay)[0] for _ in range(3))


@cache
def copy_bandwidth(size: int) -> float:
    """Bytes read and written in a second by a copy of that many within the GPU."""
    source = integers([size], 0, 100, torch.uint8)
    copy = source.clone()
    return 2 * len(source) / min(event_clock(lambda: copy.copy_(source), 0) for _ in range(3))


def race(
    call: partial[Any],
    is_right: Check,
    arrays: Sequence[Tensor],
    targets: Sequence[Target],
    rivals: Mapping[str, Callable[[], Entry]] | None = None,
) -> Result:
    """`arrays` are those that must be read or written once."""
    kernels.announce(call)
    moved = sum(array.nbytes for array in arrays)
    ours = Entry(call, is_right, event_clock)
    return harness.race(ours, rivals or {}, targets, moved, moved / copy_bandwidth(elements(GIB)))


class CubCall(NamedTuple):
    """A function of rivals.cu, and its last arguments."""

    name: str
    size: int  # how many elements, or how many segments
    segments: Tensor | None = None
    hint: int = 0


def cub_call(way: CubCall, x: Tensor, out: Tensor) -> Callable[[], Tensor]:
    name, count, segments, hint = way
    library = cub.load("{}{}".format(*torch.cuda.get_device_capability()))
    if library is None or not hasattr(library, name):
        raise Unavailable(name)
    function, size = getattr(library, name), ctypes.c_size_t()
    function.argtypes = [ctypes.c_void_p] * 5 + [ctypes.c_int] * 2
    pointers = [x.data_ptr(), out.data_ptr(), None if segments is None else segments.data_ptr()]
    arguments = [ctypes.byref(size), *pointers, count, hint]
    function(None, *arguments)
    scratch = torch.empty(size.value + 1, dtype=torch.uint8, device=DEVICE)

    def call() -> Tensor:
        if code := function(scratch.data_ptr(), *arguments):
            raise RuntimeError(f"CUDA error {code}")
        return out

    return call


def cub_rival(x: Tensor, expected: Tensor, *ways: CubCall) -> dict[str, Callable[[], Entry]]:
    """CUB is entered with the quickest of its ways that is right."""

    def rank(way: CubCall) -> tuple[bool, float]:
        call = cub_call(way, x, poisoned(expected))
        return not equals(expected)(call()), time_batch(call, 1, 2e-4)[0]

    def prepare() -> Entry:
        way = min(ways, key=rank) if len(ways) > 1 else ways[0]
        chosen = f"{way.name}({way.hint})" if way.hint else way.name
        call = cub_call(way, x, poisoned(expected))
        return Entry(call, equals(expected), event_clock, chosen=chosen if ways[1:] else None)

    return {"cub": prepare}


def library_call(library: str, function: str, x: Tensor, axis: int) -> Callable[[], Any]:
    """`function` is "cumsum" or "sum". Each library makes its own output, from its own cache."""
    if library == "torch":
        return lambda: getattr(torch, function)(x, axis, dtype=x.dtype)
    require(library)
    torch.cuda.synchronize()
    dtype = type_name(x.dtype)
    if library == "cupy":
        import cupy

        array = cupy.from_dlpack(x)
        return lambda: getattr(cupy, function)(array, axis if x.ndim > 1 else None, dtype)
    import jax

    if x.element_size() == 8 or jax.default_backend() == "cpu":
        raise Unavailable("JAX needs its CUDA plugin, and narrows 64-bit types")
    array = jax.numpy.from_dlpack(x)
    compiled = jax.jit(lambda a: getattr(jax.numpy, function)(a, axis=axis, dtype=dtype))
    return lambda: compiled(array)


def as_tensor(output: Any) -> Tensor:
    if hasattr(output, "block_until_ready"):
        output.block_until_ready()
    return output if torch.is_tensor(output) else torch.from_dlpack(output)


def queued_wall_clock(call: Callable[[], Any], first: float) -> float:
    """For JAX, whose stream our events cannot see. Ten calls in a row hide the host's time."""

    def finish(output: Any) -> None:
        output.block_until_ready()

    once = harness.time_calls(call, 1, finish)
    return once if once > 0.01 else min(harness.time_calls(call, 10, finish) for _ in range(2))


def library_entry(library: str, function: str, x: Tensor, sums: Tensor, axis: int) -> Entry:
    expected = sums if function == "cumsum" else sums.select(axis, -1)
    return Entry(
        library_call(library, function, x, axis),
        lambda output: equals(expected)(as_tensor(output)),
        queued_wall_clock if library == "jax" else event_clock,
    )


def capped_entry(library: str, function: str, x: Tensor, sums: Tensor, axis: int) -> Entry:
    """Where one thread walks each long lane a call takes seconds; then a part is timed instead."""
    if library != "jax" and x.ndim > 1 and x.shape[axis] >= 1 << 18:
        size = x.shape[axis] // 128
        parts = [array.narrow(axis, 0, size).contiguous() for array in (x, sums)]
        part = library_entry(library, function, parts[0], parts[1], axis)
        part.call()
        if time_batch(part.call, 1, 2e-4)[0] > 0.002:
            return part._replace(scale=x.shape[axis] / size)
    return library_entry(library, function, x, sums, axis)


def library_rivals(
    function: str, x: Tensor, sums: Tensor, axis: int
) -> dict[str, Callable[[], Entry]]:
    return {
        library: partial(capped_entry, library, function, x, sums, axis)
        for library in ("torch", "cupy", "jax")
    }
