"""Keeps GPU arrays alive until the work that uses them has ended.

There is no thread for this. Arrays are let go by the next call that holds some, or by the next run
of the garbage collector.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

# Says whether the work has ended. Given True, it waits for that.
Mark: TypeAlias = Callable[[bool], bool]

# A loop that runs far ahead of the GPU would keep the arrays of every pass. So a call waits for its
# stream's oldest work while more than this many calls hold more than this much memory.
_MOST_CALLS = 8
_MOST_BYTES = 1 << 30


class _Held(NamedTuple):
    mark: Mark
    owners: list[object]
    size: int


class _Queue:
    """The calls on one stream, oldest first."""

    def __init__(self) -> None:
        self.calls: deque[_Held] = deque()
        self.size = 0

    def release(self, may_wait: bool) -> None:
        while self.calls:
            crowded = len(self.calls) > _MOST_CALLS and self.size > _MOST_BYTES
            if not self.calls[0].mark(may_wait and crowded):
                return
            self.size -= self.calls.popleft().size


_queues: dict[tuple[int, int], _Queue] = {}
_arrivals: deque[tuple[tuple[int, int], _Held]] = deque()
# Guards `_queues`. Nobody waits for it, because a collection may start in the thread that has it.
_lock = threading.Lock()


def _sweep(waiting_on: tuple[int, int] | None) -> None:
    while _arrivals:
        stream, held = _arrivals.popleft()
        queue = _queues.setdefault(stream, _Queue())
        queue.calls.append(held)
        queue.size += held.size
    for stream, queue in list(_queues.items()):
        queue.release(may_wait=stream == waiting_on)
        if not queue.calls:
            del _queues[stream]


def _release(waiting_on: tuple[int, int] | None) -> None:
    if _lock.acquire(blocking=False):
        try:
            _sweep(waiting_on)
        finally:
            _lock.release()
    if (_queues or _arrivals) and not _Garbage.exists:
        _Garbage()


class _Garbage:
    """A cycle that the next collection frees. Unlike `gc.callbacks`, it is gone once work is."""

    exists = False

    def __init__(self) -> None:
        self.cycle = self
        _Garbage.exists = True

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            _Garbage.exists = False
            _release(None)


def hold(stream: tuple[int, int], mark: Mark, owners: list[object], size: int) -> None:
    """Keep `owners`, of `size` bytes, until `mark` has passed on that (device, stream)."""
    _arrivals.append((stream, _Held(mark, owners, size)))
    _release(stream)


def _stop_in_child() -> None:
    # CUDA does not work after a fork, so what the parent held is never touched again.
    if _queues or _arrivals:
        _lock.acquire(blocking=False)


os.register_at_fork(after_in_child=_stop_in_child)
