"""Lays the sweep's arrays out in memory, and moves matrices of lanes in and out of them."""

from collections.abc import Sequence

import torch

from benchmarks import gpu
from benchmarks.gpu import Tensor
from benchmarks.sweep.calls import Call, Segments

SECTOR = 32  # the fewest bytes that the GPU reads from its memory


def storage_type(name: str) -> torch.dtype:
    """PyTorch holds wide unsigned integers but cannot compute with them."""
    return getattr(torch, name if name == "uint8" else name.removeprefix("u"))


def empty(shape: Sequence[int], order: Sequence[int], name: str) -> Tensor:
    return torch.empty_permuted(shape, order, dtype=storage_type(name), device=gpu.DEVICE)


def empty_input(call: Call) -> Tensor:
    """A view of a larger array, if the layout has gaps."""
    whole, window = list(call.shape), [slice(None)] * len(call.shape)
    if call.layout == "cropped":  # by a border around the last two axes
        for d in range(len(whole))[-2:]:
            whole[d], window[d] = whole[d] + 2, slice(1, -1)
    elif call.layout == "stepped":
        whole[call.odd_axis] *= 2
        window[call.odd_axis] = slice(None, None, 2)
    elif call.layout == "first-columns":
        whole[-1], window[-1] = whole[-1] + max(whole[-1] // 3, 1), slice(whole[-1])
    return empty(whole, call.order, call.source)[tuple(window)]


def bytes_touched(view: Tensor) -> int:
    """Gaps narrower than a sector are read too, and a run between wider ones is at least one."""
    run, runs = view.element_size(), view.numel()
    for stride, size in sorted(zip(view.stride(), view.shape, strict=True)):
        step = stride * view.element_size()
        if step - run >= SECTOR:
            break
        run, runs = run + step * (size - 1), runs // size
    return int(max(run, SECTOR) * runs)


def lanes_last(rank: int, axes: Sequence[int]) -> list[int]:
    return [*(d for d in range(rank) if d not in axes), *axes]


def from_lanes(lanes: Tensor, shape: Sequence[int], axes: Sequence[int], reverse: bool) -> Tensor:
    order = lanes_last(len(shape), axes)
    moved = (lanes.flip(1) if reverse else lanes).reshape([shape[d] for d in order])
    return moved.permute([order.index(d) for d in range(len(shape))])


def to_lanes(array: Tensor, axis: int, reverse: bool) -> Tensor:
    lanes = array.movedim(axis, -1).reshape(-1, array.shape[axis])
    return lanes.flip(1) if reverse else lanes


def draw_offsets(segments: Segments | None, n: int) -> Tensor:
    if segments is None:
        return torch.tensor([0, n], device=gpu.DEVICE)
    length = min(segments.length, max(n // 2, 1))
    count = 2 * (n // length + 1)
    chance = 1 - torch.rand(count, dtype=torch.float64, device=gpu.DEVICE)
    if segments.pattern == "equal":
        lengths = torch.full_like(chance, length)
    elif segments.pattern == "uniform":
        lengths = chance * 2 * length
    elif segments.pattern == "exponential":
        lengths = -chance.log() * length
    elif segments.pattern == "heavy-tailed":
        lengths = (chance ** (-1 / 1.2) * length / 4).clamp(max=n)
    else:  # seven of eight are empty
        lengths = (chance * 8 - 7).clamp(min=0) * 16 * length
    ends = lengths.ceil().long().cumsum(0)
    offsets = torch.cat([ends.new_zeros(1), ends[ends < n], ends.new_full([1], n)])
    return offsets if segments.form in ("offsets", "lengths") else offsets.unique_consecutive()


def in_form(segments: Segments, offsets: Tensor, n: int) -> Tensor:
    dtype = getattr(torch, segments.index_type)
    if segments.form in ("offsets", "lengths"):
        return (offsets if segments.form == "offsets" else offsets.diff()).to(dtype)
    flags = torch.zeros(n, dtype=torch.bool, device=gpu.DEVICE).index_fill_(0, offsets[:-1], True)
    return flags if segments.form == "flags" else flags.cumsum(0, dtype=dtype)
