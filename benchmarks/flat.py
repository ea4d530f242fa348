"""One-dimensional GPU arrays: against CUB, under every operator, at every size, and call time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import pygpucoll
from benchmarks import gpu, harness, kernels
from benchmarks.gpu import GIB, Tensor, earlier, equals, poisoned, running_sums
from benchmarks.harness import Case, Entry, Result, Target, elements

SCAN_OVER_CUB = {"float32": 1.15, "int32": 1.15, "float64": 1.08, "int64": 1.05, "uint8": 2.5}
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = ["float16", "bfloat16", "float32", "float64"]
NUMBERS = [*INTEGERS, *REALS, "complex64", "complex128"]
OPERATOR_TYPES = {
    **{op: ["bool", *NUMBERS] for op in ("sum", "prod", "min", "max")},
    **{op: ["bool", *INTEGERS] for op in ("and", "or", "xor")},
    "logsumexp": REALS,
}
STEPS = {
    "sum": torch.add,
    "prod": torch.mul,
    "min": torch.minimum,
    "max": torch.maximum,
    "and": torch.bitwise_and,
    "or": torch.bitwise_or,
    "xor": torch.bitwise_xor,
}
WIDENINGS = [
    *((name, "int64") for name in ("bool", "int8", "uint8", "int16", "int32")),
    *((name, "float32") for name in ("float16", "bfloat16")),
    ("float32", "float64"),
]
NEAR_COPY = Target("copy", 0.85)


def filling_gib(name: str) -> int:
    return elements(GIB // getattr(torch, name).itemsize)


def against_cub(reduce: bool, name: str, size: int, targets: list[Target], peers: bool) -> Result:
    sums = running_sums([size], getattr(torch, name))
    x, expected = sums - earlier(sums), sums[-1] if reduce else sums
    out = poisoned(expected)
    rivals = gpu.cub_rival(
        x, expected, gpu.CubCall(f"{'reduce' if reduce else 'scan'}_{name}", size)
    )
    if peers:
        rivals |= gpu.library_rivals("sum" if reduce else "cumsum", x, sums, 0)
    call = partial(pygpucoll.reduce if reduce else pygpucoll.inclusive_scan, x, out=out)
    return gpu.race(call, equals(expected), [x, out], targets, rivals)


def variant(
    name: str,
    exclusive: bool = False,
    reverse: bool = False,
    shifts: tuple[int, int] = (0, 0),  # of the input and of `out`, in elements
    in_place: bool = False,
    ignore_nan: bool = False,
) -> Result:
    sums = running_sums([filling_gib(name)], getattr(torch, name))
    x, out = (sums.new_full([len(sums) + shift], 111)[shift:] for shift in shifts)
    before = earlier(sums, reverse=reverse)
    torch.sub(sums, before, out=x)
    scan = pygpucoll.exclusive_scan if exclusive else pygpucoll.inclusive_scan
    call = partial(scan, x, reverse=reverse, ignore_nan=ignore_nan, out=x if in_place else out)
    return gpu.race(call, equals(before if exclusive else sums), [x, out], [NEAR_COPY])


def widening(name: str, wide: str) -> Result:
    sums = running_sums([filling_gib(wide)], torch.int8)
    x = sums > 50 if name == "bool" else (sums - earlier(sums)).to(getattr(torch, name))
    out = torch.full_like(x, 111, dtype=getattr(torch, wide))
    call = partial(pygpucoll.inclusive_sum, x, out=out)
    return gpu.race(call, lambda _: follows("sum", x.to(out.dtype), out), [x, out], [NEAR_COPY])


def flat() -> Iterator[Case]:
    for name, ratio in SCAN_OVER_CUB.items():
        targets = [Target("cub", ratio), *([Target("copy", 0.95)] if name == "float32" else [])]
        peers = name == "float32"
        yield Case(
            f"scan/{name}", partial(against_cub, False, name, filling_gib(name), targets, peers)
        )
    for name in ("float32", "int32", "float64", "int64"):
        targets, peers = [Target("cub", 0.97)], name == "float32"
        yield Case(
            f"reduce/{name}", partial(against_cub, True, name, filling_gib(name), targets, peers)
        )
    options: dict[str, dict[str, Any]] = {
        "exclusive": {"exclusive": True},
        "reverse": {"reverse": True},
        "reverse-exclusive": {"reverse": True, "exclusive": True},
        "unaligned-in": {"shifts": (1, 0)},
        "unaligned-out": {"shifts": (0, 1)},
        "unaligned-both": {"shifts": (1, 1)},
        "in-place": {"in_place": True},
    }
    for name in ("uint8", "float16", "float32", "int64"):
        for option, arguments in options.items():
            yield Case(f"{option}/{name}", partial(variant, name, **arguments))
    yield Case("ignore-nan/float32", partial(variant, "float32", ignore_nan=True))
    for name, wide in WIDENINGS:
        yield Case(f"widening/{name}-to-{wide}", partial(widening, name, wide))


def follows(op: str, x: Tensor, out: Tensor) -> bool:
    """Whether each output is the one before it combined with its input."""
    if x.is_complex() and op in ("min", "max"):  # PyTorch does not order them
        return follows(op, x.real, out.real) and not out.imag.any()
    return bool(torch.equal(out[:1], x[:1]) and torch.equal(out[1:], STEPS[op](out[:-1], x[1:])))


def operands(op: str, size: int, dtype: torch.dtype) -> Tensor:
    """Values whose scan is exact. Those for min and max are positive, so signed or not."""
    if dtype == torch.bool:
        return gpu.integers([size], 0, 2, dtype)
    values = running_sums([size], torch.int8)
    if op == "sum":
        values -= earlier(values)
    elif op == "prod":
        values = (values & 2) - 1 if dtype.is_floating_point or dtype.is_complex else values | 1
    return values.to(dtype)


def operator(op: str, name: str) -> Result:
    # PyTorch holds wide unsigned integers but cannot compute with them.
    dtype, signed = getattr(torch, name), getattr(torch, name.removeprefix("u"))
    x = operands(op, filling_gib(name), signed)
    out = poisoned(x)
    call = partial(pygpucoll.inclusive_scan, x.view(dtype), op, out=out.view(dtype))
    return gpu.race(call, lambda _: follows(op, x, out), [x, out], [NEAR_COPY])


def logsumexp(name: str) -> Result:
    x = running_sums([filling_gib(name)], getattr(torch, name)) / 16
    expected = x.double().exp().cumsum_(0).log_()
    out, tolerance = poisoned(x), max(2 * torch.finfo(x.dtype).eps, 1e-11)

    def is_right(output: Tensor) -> bool:
        return bool((output / expected).sub_(1).abs_().max() <= tolerance)

    def peer() -> Entry:
        return Entry(partial(torch.logcumsumexp, x, 0, out=out), is_right, gpu.event_clock)

    call = partial(pygpucoll.inclusive_scan, x, "logsumexp", out=out)
    return gpu.race(call, is_right, [x, out], [Target("torch", 1)], {"torch": peer})


def operators() -> Iterator[Case]:
    for op, names in OPERATOR_TYPES.items():
        run: Callable[[str], Result] = logsumexp if op == "logsumexp" else partial(operator, op)
        for name in names:
            yield Case(f"{op}/{name}", partial(run, name))


def sizes() -> Iterator[Case]:
    curves = [("scan", name) for name in ("float32", "int32", "float64", "uint8")]
    for function, name in [*curves, ("reduce", "float32")]:
        for power in range(10, elements(1 << 28).bit_length()):
            targets = [Target("cub", 0.95)] if function == "scan" or 16 <= power <= 22 else []
            run = partial(against_cub, function == "reduce", name, 1 << power, targets, False)
            yield Case(f"{function}/{name}/2^{power}", run, (f"{function} {name}", 1 << power))


def small_call() -> Result:
    sums = running_sums([1024])
    x = sums - earlier(sums)
    clock = harness.wall_clock(lambda _: torch.cuda.synchronize())
    call = partial(pygpucoll.inclusive_sum, x)
    kernels.announce(call)
    ours = Entry(call, equals(sums), clock)
    peer = ours._replace(call=partial(torch.cumsum, x, 0))
    return harness.race(ours, {"torch": lambda: peer}, [Target("torch", 1 / 1.25)])


def overhead() -> Iterator[Case]:
    yield Case("1024-element-tensor", small_call)
