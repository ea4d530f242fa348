"""Plain arrays of libraries that are too old for the rest. A new version plays each part."""

import datetime

import pytest
from routes import run_python

import pygpucoll


def test_pytorch_before_its_operators():
    pytest.importorskip("torch")
    script = """
        import pytest, torch, torch._dynamo
        from torch.torch_version import TorchVersion

        torch.__version__ = TorchVersion("2.4.1")
        del torch.library.register_vmap, torch._C._any_requires_grad
        torch.Tensor.__dlpack_c_exchange_api__ = None
        import pygpucoll

        def scan(a):
            return pygpucoll.inclusive_sum(2 * a) + 1

        for function in (scan, torch.compile(scan, backend="eager")):
            print(function(torch.ones(3)).tolist())
        with pytest.raises(ValueError, match="PyTorch 2.8 or later, and this is 2.4.1"):
            scan(torch.ones(3, requires_grad=True))
    """
    assert run_python(script) == "[3.0, 5.0, 7.0]\n" * 2


def test_jax_before_its_handlers(monkeypatch):
    jax = pytest.importorskip("jax")
    monkeypatch.setattr(jax, "__version_info__", (0, 5, 3))
    monkeypatch.delattr(jax, "set_mesh")
    monkeypatch.delattr(jax.sharding, "get_abstract_mesh")
    ones = jax.numpy.ones(3)
    assert pygpucoll.inclusive_sum(ones).tolist() == [1, 2, 3]
    library = pytest.importorskip("pygpucoll._jax").LIBRARY  # only a GPU's results come from it
    assert library.allocate(ones, (5, 3), None, "int8", None)[0].shape == (5, 3)
    with pytest.raises(TypeError, match=r"JAX 0\.10 or later"):
        jax.jit(lambda a: pygpucoll.inclusive_sum(a))(ones)


def test_polars_whose_series_cannot_stream(monkeypatch):
    pl = pytest.importorskip("polars")

    def fail(*_):
        raise RuntimeError("the chunks have another type than the schema")

    monkeypatch.setattr(pl.Series, "__arrow_c_stream__", fail)
    days = pl.Series([datetime.date(2024, 3, day) for day in (2, 2, 1)])
    sizes = pl.Series(["small", "small", "large"], dtype=pl.Enum(["small", "large"]))
    for keys, ids in ((days, [1, 1, 0]), (sizes, [0, 0, 1])):
        assert pygpucoll.segmented_scan([1, 2, 4], keys=keys).tolist() == [1, 3, 4]
        assert pygpucoll.group_by(keys).ids.tolist() == ids
