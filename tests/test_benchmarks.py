"""The benchmark command reports what it ran, and never times a wrong result."""

import json

import routes

RUN = """
    import runpy, sys
    import pygpucoll

    sys.path.append(sys.argv.pop(1))
    {spoil}
    try:
        runpy.run_module("benchmarks", run_name="__main__")
    except SystemExit as exit:
        print("status", exit.code)
"""


def run_two_cases(path, spoil=""):
    arguments = ["cpu", "--shrink", 12, "-k", "scan/float32|reduceat/length-4$", "--json", path]
    printed = routes.run_python(RUN.format(spoil=spoil), routes.ROOT, *arguments)
    return printed, json.loads(path.read_text())["cases"]


def test_each_case_is_timed_beside_its_rival(tmp_path):
    printed, cases = run_two_cases(tmp_path / "results.json")
    assert printed.endswith("status 0\n")
    assert [case["name"] for case in cases] == ["cpu/scan/float32", "cpu/reduceat/length-4"]
    for case in cases:
        assert case["seconds"].keys() == {"pygpucoll", "numpy"}
        assert not case["marks"]


def test_a_wrong_result_fails_its_case_and_the_rest_still_run(tmp_path):
    spoil = "pygpucoll.inclusive_sum = pygpucoll.exclusive_sum"
    printed, (wrong, right) = run_two_cases(tmp_path / "results.json", spoil)
    assert printed.endswith("status 1\n")
    assert "WrongResult" in wrong["failed"]
    assert "seconds" not in wrong
    assert right["seconds"]["pygpucoll"] > 0
