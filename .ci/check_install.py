"""Tries an installed package. The argument lists the architectures that it should be built for."""

import re
import sys
from pathlib import Path

import numpy as np

import pygpucoll

package = Path(pygpucoll.__file__).parent
assert package.is_relative_to(sys.prefix), f"{package} is not the installed package"

headers = Path(pygpucoll.get_include()) / "pygpucoll"
source = Path(__file__).resolve().parents[1] / "pygpucoll"
shipped = [headers / "warp.cuh", headers / "block.cuh", package / "py.typed"]
shipped += [package / path.relative_to(source) for path in source.glob("include/**/*.*")]
stubs = [package / stub.name for stub in source.glob("*.pyi")]
assert stubs, f"{source} has no stubs"
for path in shipped + stubs:
    assert path.is_file(), f"{path} was not shipped"

built_for = re.findall(r"\d+", str(pygpucoll.info()["cuda_architectures"]))
assert built_for == re.findall(r"\d+", sys.argv[1]), f"built for {built_for}"

if built_for:
    compiler = pygpucoll.info()["compiler"]
    assert Path(compiler["path"] or "").is_relative_to(sys.prefix), f"no NVRTC came: {compiler}"

values = np.random.default_rng(0).integers(100, size=2**24)
assert np.array_equal(pygpucoll.inclusive_sum(values), np.cumsum(values))
print(f"{package} works")
