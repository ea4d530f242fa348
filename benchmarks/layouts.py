"""The shapes that are swept, on the GPU and on the CPU."""

import math
from collections.abc import Iterator
from typing import NamedTuple

# In a pattern, -1 stands for whatever makes the array its full size.
Pattern = tuple[int, ...]
ODD_WIDTHS = (3, 7, 33, 100, 1000, 4099)
BOXES: list[Pattern] = [
    (-1, 643, 647),
    (-1, 5, 3),
    (3, -1, 5),
    (7, 3, -1),
    (-1, 33, 129),
    (31, -1, 257),
    (1001, 17, -1),
    (129, -1, 33),
]


class Layout(NamedTuple):
    shape: tuple[int, ...]
    featured: bool  # slow rivals run on it too

    @property
    def name(self) -> str:
        def size(n: int) -> str:
            return f"2^{n.bit_length() - 1}" if n > 512 and n & (n - 1) == 0 else str(n)

        return "x".join(map(size, self.shape))


def sweep(size: int) -> Iterator[Layout]:
    """Shapes of about `size` elements, a power of two."""
    power = size.bit_length() - 1
    patterns: list[Pattern] = [(-1, 1 << p) for p in sorted({1, *range(2, power, 2)})]
    patterns += [(2, -1), (4, -1), *((-1, w) for w in ODD_WIDTHS), *((w, -1) for w in ODD_WIDTHS)]
    featured = [(-1, 4), (4, -1), (-1, 1 << power // 4 * 2), (-1, 7), BOXES[0]]

    def filled(pattern: Pattern) -> tuple[int, ...]:
        return tuple(max(2, size // -math.prod(pattern)) if n < 0 else n for n in pattern)

    for shape in dict.fromkeys(map(filled, [*patterns, *BOXES])):
        yield Layout(shape, shape in map(filled, featured))
