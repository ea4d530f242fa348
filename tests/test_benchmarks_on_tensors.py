"""The GPU benchmarks, run on small CPU tensors: their checks pass, and catch wrong results."""

import json

import pytest
import routes

pytest.importorskip("torch")
pytest.importorskip("ml_dtypes")

RUN = """
    import runpy, sys
    import pygpucoll

    sys.path.append(sys.argv.pop(1))
    from benchmarks import gpu, harness

    def time_once(call, first):
        return harness.time_calls(call, 1, id)

    gpu.DEVICE, gpu.require_gpu, gpu.event_clock = "cpu", lambda: None, time_once
{spoil}
    try:
        runpy.run_module("benchmarks", run_name="__main__")
    except SystemExit as exit:
        print("status", exit.code)
"""

# The last element of every result is changed.
SPOIL = """
    import numpy, torch

    def spoiled(function):
        def call(*arguments, out, **options):
            function(*arguments, out=out, **options)
            view = out if torch.is_tensor(out) else numpy.asarray(out)
            last = (-1,) * view.ndim
            view[last] = view[last].item() == 0

        return call

    for name in pygpucoll.__all__:
        if name.endswith(("reduce", "scan", "sum", "recurrence")):
            setattr(pygpucoll, name, spoiled(getattr(pygpucoll, name)))
"""

# A build without CUDA lists no kernels, so each call that the planner takes adds a key of its own.
COUNT_LISTED = """
    import itertools
    from benchmarks import kernels

    numbers, keys_of = itertools.count(), kernels.keys_of
    kernels.keys_of = lambda call: [*keys_of(call), next(numbers)]
    kernels.fill_cache = lambda cases: print(
        sum(isinstance(key, int) for key in kernels.list_keys(cases)), len(cases)
    )
"""


def run(path, *arguments, spoil=""):
    arguments = [*arguments, "--json", path / "results.json"]
    printed = routes.run_python(RUN.format(spoil=spoil), routes.ROOT, *arguments)
    return printed, json.loads((path / "results.json").read_text())["cases"]


def test_every_call_of_a_sweep_is_right_and_summarised(tmp_path):
    printed, cases = run(tmp_path, "sweep", "--count", 400, "--shrink", 13)
    assert [case["name"] for case in cases if "failed" in case or case["marks"]] == []
    assert printed.endswith("status 0\n")
    assert len(cases) == 400
    assert sum("torch" in case["seconds"] for case in cases) > 100
    worst = min(case["seconds"]["copy"] / case["seconds"]["pygpucoll"] for case in cases)
    [totals] = [line.split() for line in printed.splitlines() if line.startswith("all  ")]
    assert (totals[1], totals[4]) == ("400", f"{worst:.1%}")


def test_one_wrong_element_fails_any_call_of_a_sweep(tmp_path):
    printed, cases = run(tmp_path, "sweep", "--count", 200, "--shrink", 13, spoil=SPOIL)
    assert printed.endswith("status 1\n")
    assert len(cases) == 200
    assert [case["name"] for case in cases if "WrongResult" not in case.get("failed", "")] == []


def test_a_call_depends_on_its_seed_and_number_alone(tmp_path):
    def names(*arguments):
        _, cases = run(tmp_path, "sweep", "--shrink", 13, *arguments)
        return [case["name"] for case in cases]

    many = names("--seed", 5, "--count", 8)
    assert names("--seed", 5, "--only", 7, 2) == [many[7], many[2]]
    [first] = names("--seed", 6, "--count", 8, "--seconds", 0)
    assert first != many[0]


def test_every_case_stops_at_its_call_while_kernels_are_listed(tmp_path):
    printed, _ = run(
        tmp_path, "gpu", "sweep", "--count", 100, "--shrink", 16, "--seconds", 0, spoil=COUNT_LISTED
    )
    listed, cases = map(int, printed.splitlines()[0].split())
    assert listed == cases > 100
