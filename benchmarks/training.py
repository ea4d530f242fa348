"""A recurrence and its gradients through PyTorch's autograd, on the shapes of sequence models."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import pygpucoll
from benchmarks import gpu, harness, kernels
from benchmarks.gpu import GIB, Tensor
from benchmarks.harness import Case, Entry, Result, Target, Unavailable, elements, require

STEPS, CHANNELS, BATCH = 4096, 1024, 8
PACKED_SEQUENCES = 8
SHARED = [
    ("batch", (-1, CHANNELS), 1),
    ("channels", (BATCH, -1, 1), 1),
    ("batch", (CHANNELS, -1), 2),
    ("channels", (BATCH, 1, -1), 2),
]
Recurrence = Callable[[Tensor, Tensor], Tensor]


def clock(call: Callable[[], Any], first: float) -> float:
    """The GPU's time. Autograd needs a longer delay to hide the host's than a plain call does."""
    if gpu.DEVICE != "cuda":
        return gpu.event_clock(call, first)
    return statistics.median(gpu.time_batch(call, 10, 0.01)[0] for _ in range(3))


class Batch:
    """Arrays of (outer, n, inner), and the heads of their sequences."""

    def __init__(self, name: str, axis: int, n: int, sequences: int) -> None:
        shape = (BATCH, n, CHANNELS) if axis == 1 else (BATCH * CHANNELS, n, 1)
        dtype = getattr(torch, name)
        self.decay = (gpu.integers(shape, 112, 128, dtype) / 128).requires_grad_()
        self.x = gpu.integers(shape, 1, 9, dtype).requires_grad_()
        self.gradient = gpu.integers(shape, 1, 9, dtype)
        cuts = (
            1 + torch.randperm(n - 1, generator=torch.Generator().manual_seed(0))[: sequences - 1]
        )
        self.offsets = torch.cat([cuts, torch.tensor([0, n])]).sort().values.to(gpu.DEVICE)
        packed = {"offsets": self.offsets, "check": False} if sequences > 1 else {}
        self.ours = partial(pygpucoll.linear_recurrence, axis=1, **packed)

    def step(self, recurrence: Recurrence) -> tuple[Tensor, ...]:
        h = recurrence(self.decay, self.x)
        return h, *torch.autograd.grad(h, (self.decay, self.x), self.gradient)

    def is_right(self, outputs: tuple[Tensor, ...]) -> bool:
        """Each output follows from its neighbour, but for their rounding. All are positive."""
        decay, x, h, of_decay, of_x = (a.detach().float() for a in (self.decay, self.x, *outputs))
        heads = self.offsets[:-1]
        before = gpu.earlier(h, 1).index_fill_(1, heads, 0)
        passed = gpu.earlier((decay * of_x).index_fill_(1, heads, 0), 1, reverse=True)
        pairs = [
            (h, decay * before + x),
            (of_x, passed + self.gradient),
            (of_decay, of_x * before),
        ]
        tolerance = max(2 * torch.finfo(self.x.dtype).eps, 1e-5)
        return all(torch.allclose(found, wanted, tolerance, 0) for found, wanted in pairs)

    def entry(self, recurrence: Recurrence, chosen: str | None = None) -> Entry:
        return Entry(partial(self.step, recurrence), self.is_right, clock, chosen=chosen)


def triton_entry(batch: Batch) -> Entry:
    """Triton is entered with the quickest of its tilings."""
    require("triton")
    if gpu.DEVICE != "cuda" or batch.x.shape[1] < 128:
        raise Unavailable("the Triton kernel takes whole tiles on a GPU")
    from benchmarks import triton_rival

    def entry_for(tiling: triton_rival.Tiling) -> Entry:
        entry = batch.entry(lambda a, x: triton_rival.Recurrence.apply(a, x, tiling), str(tiling))
        entry.call()
        return entry

    entries = map(entry_for, triton_rival.tilings(*batch.x.shape[1:]))
    return min(entries, key=lambda entry: clock(entry.call, 0))


def train(name: str, axis: int, kind: str) -> Result:
    n = max(elements(STEPS), 2)
    batch = Batch(name, axis, n + (kind == "odd"), PACKED_SEQUENCES if kind == "packed" else 1)
    kernels.announce(partial(batch.ours, batch.decay.detach(), batch.x.detach()))

    def aligned_entry() -> Entry:
        aligned = Batch(name, axis, n, 1)
        return aligned.entry(aligned.ours)

    rival, prepare, ratio = "aligned", aligned_entry, 0.9
    if kind == "aligned":
        rival, prepare, ratio = "triton", partial(triton_entry, batch), 0.97
    moved = 8 * batch.x.nbytes  # three arrays forward, and five backward
    copy = moved / gpu.copy_bandwidth(elements(GIB))
    return harness.race(
        batch.entry(batch.ours), {rival: prepare}, [Target(rival, ratio)], moved, copy
    )


def share(name: str, shape: tuple[int, ...], axis: int) -> Result:
    """A decay of that shape, in which -1 stands for the steps, beside a copy for each element."""
    n = max(elements(STEPS), 2)
    whole = (BATCH, n, CHANNELS) if axis == 1 else (BATCH, CHANNELS, n)
    dtype, shape = getattr(torch, name), tuple(n if size < 0 else size for size in shape)
    decay = (gpu.integers(shape, 112, 128, dtype) / 128).requires_grad_()
    x, gradient = (
        gpu.integers(whole, 1, 9, dtype).requires_grad_(),
        gpu.integers(whole, 1, 9, dtype),
    )
    ours = partial(pygpucoll.linear_recurrence, axis=axis)
    kernels.announce(partial(ours, decay.detach(), x.detach()))

    def entry(decay: Tensor) -> Entry:
        def step() -> tuple[Tensor, ...]:
            h = ours(decay, x)
            return h, *torch.autograd.grad(h, (decay, x), gradient)

        def is_right(outputs: tuple[Tensor, ...]) -> bool:
            h, of_decay, of_x = (each.detach().double() for each in outputs)
            wanted = (of_x * gpu.earlier(h, axis)).sum_to_size(decay.shape)
            return bool(torch.allclose(of_decay, wanted, max(2 * torch.finfo(dtype).eps, 1e-5), 0))

        return Entry(step, is_right, clock)

    rivals = {"expanded": lambda: entry(decay.detach().expand(whole).clone().requires_grad_())}
    return harness.race(entry(decay), rivals, [], on_budget=False)


def training() -> Iterator[Case]:
    for name in ("bfloat16", "float32"):
        for axis in (1, 2):
            for kind in ("aligned", "odd", "packed"):
                yield Case(
                    f"{name}/axis{axis}/{kind}/with-backward", partial(train, name, axis, kind)
                )
        for sharers, shape, axis in SHARED:
            yield Case(f"{name}/axis{axis}/shared-by-{sharers}", partial(share, name, shape, axis))
