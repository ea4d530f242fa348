"""A call for each family of kernels and each way that they move data, over several tiles.

As a program, this makes every call on the GPU and checks it. sanitize_gpu.py runs it that way.
"""

import dataclasses
import itertools
import sys
import time

import awkward
import grouped
import numpy as np
import recurrences
import reference
import routes

import pygpucoll


@dataclasses.dataclass
class Call:
    function: str
    arguments: tuple
    options: dict

    def expected(self):
        source = grouped if "groups" in self.options else reference
        return getattr(source, self.function)(*self.arguments, **self.options)

    def on_host(self, device):
        return getattr(pygpucoll, self.function)(*self.arguments, **self.options, device=device)

    def check(self, result):
        op = self.arguments[1] if self.function != "linear_recurrence" else None
        reference.assert_matches(result, self.expected(), op)


class ResidentCall:
    """A call whose arrays stay on the GPU. Each ends where its allocation does."""

    def __init__(self, call):
        self.function = getattr(pygpucoll, call.function)
        self.arguments = [to_gpu(value) for value in call.arguments]
        self.options = {name: to_gpu(value) for name, value in call.options.items()}
        self.like = np.array(call.on_host("cpu"), order="C")
        self.like.fill(77)
        self.out = to_gpu(self.like)

    def run(self, **options):
        self.function(*self.arguments, **self.options, out=self.out, **options)

    def read(self):
        content = self.out.memory.read()[-self.like.nbytes :]
        return content.view(self.like.dtype).reshape(self.like.shape)


def to_gpu(array):
    if not isinstance(array, np.ndarray):
        return array
    low, high = routes.span(array)
    content = np.concatenate([np.zeros(low % 16, np.uint8), routes.bytes_at(low, high)])
    memory = (routes.EmulatedMemory if routes.EMULATED else routes.CupyMemory)(content)
    return routes.InterfaceArray(memory, low % 16 + array.ctypes.data - low, array)


def inexact_values(op, dtype, shape):
    """Floats whose sums round differently in every order."""
    exact = awkward.values(op, dtype, shape)
    if exact.dtype.kind not in "fc":
        return exact
    return (exact * awkward.generator(shape).normal(1, 0.001, shape)).astype(dtype)


def families(n, values=awkward.values):
    """Named calls on about n elements."""
    lengths, wide = awkward.lengths("gappy", n), (n // 64, 64)

    def call(function, op="sum", element="f8", shape=n, layout="c", **options):
        return Call(function, (awkward.laid_out(values(op, element, shape), layout), op), options)

    def scan(*arguments, **options):
        return call("inclusive_scan", *arguments, **options)

    def reduce(*arguments, **options):
        return call("reduce", *arguments, **options)

    def recurrence(decay, dtype, shape, **options):
        return Call("linear_recurrence", (decay, values("sum", dtype, shape)), options)

    calls = {
        "flat": scan(),
        "flat_shifted": scan("sum", "f4", layout="shifted", reverse=True),
        "flat_bytes_unaligned": call("exclusive_scan", "xor", "u1", 4 * n, "unaligned"),
        "flat_widening": scan("sum", "i2", initial=5, include_initial=True),
        "flat_wide_accumulator": scan("prod", "c16"),
        "flat_logsumexp": scan("logsumexp", "f4"),
        "short_rows": scan("sum", "f4", (n // 7, 7), axis=1),
        "long_rows_shifted": scan("sum", "f8", (3, n // 3), "shifted", axis=1, reverse=True),
        "few_columns": scan("sum", "f8", (n // 4, 4), axis=0),
        "many_columns": scan("max", "f4", (n // 128, 128), axis=0),
        "odd_columns": call("exclusive_scan", "sum", "f8", (3, n // 201, 67), axis=1),
        "overlapping_strips": scan("sum", "f4", (n // 131, 131), "shifted", axis=0),
        "short_columns": call("exclusive_scan", "sum", "f8", (3, n // 3), axis=0, reverse=True),
        "strided": scan("sum", "f8", layout="interleaved"),
        "transposed": scan("sum", "i4", (n // 50, 50), "fortran", axis=0),
        "flattened": scan("sum", "f4", (3, n // 390, 130), "fortran"),
        "flattened_bytes": scan("sum", "u1", (n // 77, 7, 11), "fortran", reverse=True),
        "short_rows_with_initial": scan("sum", "f4", (n // 3, 3), axis=1, include_initial=True),
        "columns_with_initial": scan(
            "sum",
            "i8",
            (9, n // 27, 3),
            axis=1,
            include_initial=True,
            reverse=True,
            initial=np.arange(27).reshape(9, 3),
        ),
        "padded_bytes": scan("max", "u1", (4 * n // 701, 701), "padded", axis=1),
        "reduce_ragged_rows": reduce("sum", "u1", (4 * n // 301, 301), "shifted", axis=1),
        "casting": scan("sum", "f2", layout="packed_record", dtype=np.float64),
        "widening_columns": scan("sum", "u1", (n // 37, 37), axis=0),
        "product_rows": scan("prod", "f4", (n // 99, 99), axis=1),
        "reduce_flat": reduce(),
        "reduce_flat_unaligned": reduce("sum", "u1", 4 * n, "unaligned"),
        "reduce_short_rows": reduce("sum", "f4", (n // 5, 5), axis=1),
        "reduce_short_strided": reduce("sum", "f8", (n // 5, 5), "packed_record", axis=1),
        "reduce_rows": reduce("sum", "f8", (n // 333, 333), axis=1),
        "reduce_few_columns": reduce("sum", "f8", (n // 3, 3), axis=0),
        "reduce_many_columns": reduce("min", "f2", (n // 96, 96), axis=0),
        "reduce_two_axes": reduce("sum", "c8", (20, 5, n // 100), axis=(0, 2)),
        "reduce_ragged_bytes": reduce("sum", "u1", (4 * n // 301, 301), "shifted", axis=0),
        "reduce_short_packs": reduce("max", "i2", (5, n // 40 * 8), axis=0),
        "ragged_halves": scan("max", "f2", (n // 203, 203), "shifted", axis=0),
        "strided_bytes": scan("min", "i1", (n // 99, 99), "interleaved", axis=1),
        "argmax_flat": scan("argmax", "f4", reverse=True),
        "argmax_columns": scan("argmax", "f4", (n // 37, 37), axis=0),
        "argmax_short": scan("argmax", "f4", (3, n // 3), axis=0),
        "argmax_reduce": reduce("argmax", "f4"),
        "argmax_two_axes": reduce("argmax", "f4", (20, 5, n // 100), axis=(0, 2)),
        "recurrence_flat": recurrence(awkward.decays("f8", n), "f8", n),
        "recurrence_rows": recurrence(-1.0, "f4", (n // 99, 99), axis=1, reverse=True),
        "recurrence_strips": recurrence(awkward.decays("f4", wide), "f4", wide, axis=0),
        "recurrence_columns": recurrence(awkward.decays("c8", 9, 1000), "c8", (n // 9, 9), axis=0),
    }
    for form in awkward.FORMS:
        segments = awkward.segments(form, lengths)
        calls[f"scan_by_{form}"] = call("segmented_scan", **segments)
        calls[f"reduce_by_{form}"] = call("segmented_reduce", "sum", "f4", n, "shifted", **segments)

    # Segments that span tiles, and tiles that are full of segments.
    for pattern in ("long", "singles"):
        segments = awkward.segments("offsets", awkward.lengths(pattern, n))
        calls[f"reduce_segments_{pattern}"] = call("segmented_reduce", **segments)

    # One tile has far more segments than the average, and lists them in several rounds.
    crowded = awkward.segments("flags", np.array([n // 2] + [1] * (n // 8) + [n - n // 2 - n // 8]))
    calls["reduce_crowded_flags"] = call("segmented_reduce", **crowded)
    calls["argmax_segments"] = call("segmented_reduce", "argmax", "f4", lengths=lengths)
    calls["one_segment_with_a_start"] = call(
        "segmented_scan", lengths=np.array([n]), initial=np.array([3.0])
    )

    few = awkward.lengths("pareto", n // 6)
    offsets = awkward.segments("offsets", few)["offsets"]
    starts = values("sum", "f8", (len(few), 6))
    features = {"shape": (n // 6, 6), "exclusive": True, "reverse": True, "initial": starts}
    calls["segments_of_rows"] = call("segmented_scan", **features, offsets=offsets.astype("i4"))
    skipping = {"offsets": offsets, "initial": starts, "where": False}
    calls["spread_to_rows"] = call("segmented_scan", shape=(n // 6, 6), **skipping)
    skipping = {"lengths": lengths, "initial": values("sum", "f4", len(lengths)), "where": False}
    calls["spread_to_elements"] = call("segmented_scan", "sum", "f4", **skipping)
    calls["narrow_offsets"] = call("segmented_reduce", shape=n // 6, offsets=offsets.astype("u4"))
    calls["reduce_long_segments"] = call("segmented_reduce", lengths=np.array([n - 999, 0, 3, 996]))
    calls["reduce_segments_of_rows"] = call("segmented_reduce", shape=(n // 6, 6), offsets=offsets)
    keys = awkward.segments("keys", few)
    calls["reduce_rows_by_keys"] = call("segmented_reduce", shape=(n // 6, 6), **keys)

    def by_groups(function, count, shape=n // 4, **options):
        ids = grouped.ids("skewed", np.ravel(shape)[0], count)
        return call(function, "sum", "f4", shape, groups=ids, **options)

    calls["groups_in_a_table"] = by_groups("segmented_reduce", 1000)
    calls["groups_in_buckets"] = by_groups("segmented_reduce", 5000, num_segments=5000)
    calls["groups_of_rows"] = by_groups("segmented_reduce", 100, (n // 8, 8))
    calls["scan_in_a_table"] = by_groups("segmented_scan", 1000, exclusive=True)
    calls["scan_in_buckets"] = by_groups("segmented_scan", 5000, reverse=True)
    calls["scan_of_sorted_rows"] = by_groups("segmented_scan", 2000, (n // 16, 8))
    return calls


def stretches(n):
    """Reductions whose blocks each take several tiles, if n floats fill the GPU that many times."""
    data, lengths = awkward.values("sum", "f4", n), np.full(n // 1000, 1000)
    lengths[-1] += n % 1000
    return {
        f"stretches_by_{form}": Call(
            "segmented_reduce", (data, "sum"), awkward.segments(form, lengths)
        )
        for form in ("flags", "offsets")
    }


def walks(multiprocessors):
    """Recurrences whose lanes fill a GPU of that size."""
    shapes = {"along": (16 * multiprocessors, 1027, 1), "down": (2, 300, 36 * multiprocessors)}
    shapes["long"] = (2 * multiprocessors, 8195, 1)
    calls = {}
    for name, shape in shapes.items():
        arrays = awkward.decays("f2", shape, 200), recurrences.small_integers("f2", shape)
        calls[f"walk_{name}"] = Call("linear_recurrence", arrays, {"axis": 1})
    return calls


def check_gradients():
    """Of packed recurrences: along lanes, down strips, and in stretches."""
    for shape in [(9, 1027, 1), (routes.sized(264, 4), 2051, 1), (2, 300, 40), (1, 5003, 1)]:
        grad, decay = recurrences.small_integers("f4", shape), awkward.decays("f4", shape, 200)
        options = {"axis": 1, "lengths": awkward.lengths("gappy", shape[1])}
        outs = [np.empty_like(grad), np.empty_like(grad), None]
        recurrences.fused(True, outs, grad, decay, grad, **options)
        np.testing.assert_array_equal(
            outs[:2], recurrences.backward(grad, decay, grad, **options)[:2]
        )


def check_bad_segments(n):
    """They are refused when checked. Unchecked, they must still cause no stray access."""
    wild = awkward.generator("wild").integers(-2 * n, 2 * n, n // 10)
    spread = {"where": False, "initial": np.ones(len(wild), "f4")}
    calls = [("scan", {}), ("reduce", {}), ("scan", spread)]
    for (function, options), form in itertools.product(calls, ("offsets", "lengths")):
        given = wild if form == "lengths" else np.append(wild, n)
        good = awkward.segments(form, [n] + [0] * (len(wild) - 1)) | options
        resident = ResidentCall(Call(f"segmented_{function}", (np.ones(n, "f4"), "sum"), good))
        resident.options[form] = to_gpu(given)
        resident.run(check=False)
        try:
            resident.run()
        except ValueError:
            resident.read()
            continue
        raise AssertionError(f"bad {form} were taken")


def check_group_by(n):
    """It makes its own arrays, and so needs a library's. The keys take one word, and then two."""
    import cupy

    for scale in (1, 2**40 + 1):
        keys = grouped.ids("skewed", n, 5000) * scale
        ids = pygpucoll.group_by(cupy.asarray(keys)).ids.get()
        np.testing.assert_array_equal(ids, np.unique(keys, return_inverse=True)[1])


def main(n=60_001, full_tiles=3_000_001):
    if not routes.EMULATED:
        import cupy

        cupy.cuda.set_allocator(None)  # a pool would hide the ends of arrays from memcheck
    calls = families(n) | stretches(6 * full_tiles) | walks(routes.sized(132, 2))
    for name, shape in {"flat": (full_tiles,), "columns": (full_tiles // 4, 4)}.items():
        data = awkward.values("sum", "f4", shape)
        calls[f"full_tiles_{name}"] = Call("inclusive_scan", (data, "sum"), {"axis": 0})
    for name, call in calls.items():
        started, resident = time.monotonic(), ResidentCall(call)
        resident.run()
        call.check(resident.read())
        print(f"{name}: right, in {time.monotonic() - started:.2f} s", flush=True)
    for name in ("full_tiles_flat", "reduce_by_offsets"):
        calls[name].check(calls[name].on_host("cuda"))
    check_bad_segments(n)
    if not routes.EMULATED:
        check_group_by(n)
    check_gradients()
    print(f"{len(calls)} calls on GPU arrays, staged calls and bad segments: all right")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
