"""PyTorch's and JAX's transforms work or are refused by name. These skip without the library."""

import importlib

import libraries
import numpy as np
import pytest
from routes import run_python

import pygpucoll

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def ones(request, torch):
    """Four of them, once plain tensors have begun to take their shortcut."""
    tensor = torch.ones(4, device=request.param)
    assert pygpucoll.reduce(tensor).item() == 4
    return tensor


CALLS = [
    lambda x: pygpucoll.inclusive_sum(x),
    lambda x: pygpucoll.reduce(x),
    lambda x: pygpucoll.inclusive_sum(x, out=x),
    lambda x: pygpucoll.reduce(np.ones(4), initial=x[0]),
]


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_make_fx_is_refused(ones, pre_dispatch):
    make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
    for call in CALLS:
        with pytest.raises(TypeError, match="make_fx cannot record"):
            make_fx(call, pre_dispatch=pre_dispatch)(ones)


def test_jit_trace_is_refused(torch, ones):
    for call in CALLS:
        with pytest.raises(TypeError, match=r"torch\.jit\.trace cannot record"):
            torch.jit._trace.trace(call, ones)  # later releases do not export it


def test_a_mode_that_records_no_graph_is_no_obstacle(ones):
    with importlib.import_module("torch.utils.flop_counter").FlopCounterMode(display=False):
        assert pygpucoll.inclusive_sum(ones).tolist() == [1, 2, 3, 4]


def test_a_tangent_is_never_lost_in_silence(torch, ones):
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(ones, ones.clone())
        for call in CALLS:
            with pytest.raises(TypeError, match="dual tensor has a tangent"):
                call(dual)
        assert pygpucoll.inclusive_sum(dual.detach()).tolist() == [1, 2, 3, 4]


def test_function_transforms_are_refused(torch, ones):
    for transform in (torch.func.vmap, torch.func.grad, torch.func.functionalize):
        with pytest.raises(TypeError, match=r"torch\.func transform"):
            transform(lambda x: pygpucoll.reduce(x[1:]))(ones.reshape(2, 2))
    with pytest.raises(TypeError, match=r"torch\.func transform"):
        torch.func.grad(lambda x: x @ pygpucoll.inclusive_sum(ones))(ones)


def test_fake_tensors_are_refused(torch, ones):
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True) as mode:
        for tensor in (mode.from_tensor(ones), ones):
            with pytest.raises(TypeError, match="fake tensor has no values"):
                pygpucoll.inclusive_sum(tensor)


def test_tensors_with_no_memory_are_refused(torch, ones):
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *arguments, **options):
            raise AssertionError("nothing is to be computed")

    weight, freed = ones.clone().requires_grad_(), ones.clone()
    (zeros,) = torch.autograd.grad(torch.sgn(weight).sum(), weight)
    wrapper = torch.Tensor._make_wrapper_subclass(
        Wrapper, (2,), strides=(1,), storage_offset=2, device=ones.device
    )
    tensors = [zeros, zeros[2:], wrapper, freed[2:]]
    freed.untyped_storage().resize_(0)
    for tensor in tensors:
        for options in ({"a": tensor}, {"a": ones[: len(tensor)], "out": tensor}):
            with pytest.raises(TypeError, match="no memory of its own"):
                pygpucoll.inclusive_sum(**options)
    assert pygpucoll.reduce(zeros[2:].clone()).item() == 0


def test_no_gradient_is_lost_where_none_is_recorded(torch, ones):
    for weight in (ones.clone().requires_grad_(), torch.nn.Parameter(ones.clone())):
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                result = pygpucoll.inclusive_sum(weight)
            assert (result.tolist(), result.requires_grad) == ([1, 2, 3, 4], False)
        loss = (weight * weight).sum()
        with torch.no_grad():
            assert pygpucoll.inclusive_sum(ones, out=weight).tolist() == [1, 2, 3, 4]
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_first_call_inside_torch_compile(ones):
    script = """
        import sys, torch
        import pygpucoll

        @torch.compile(backend="aot_eager")
        def scan(x, decay):
            return pygpucoll.linear_recurrence(decay, pygpucoll.inclusive_sum(x * 2)) + 1

        x = torch.ones(3, device=sys.argv[1])
        frozen = torch.nn.Parameter(x / 2, requires_grad=False)
        print(scan(x, frozen).tolist(), scan(x * 2, frozen).tolist())
    """
    assert run_python(script, ones.device) == "[3.0, 6.0, 9.5] [5.0, 11.0, 18.0]\n"


def test_a_tensor_does_not_load_the_compiler(torch):
    script = """
        import sys, torch
        import pygpucoll

        print(pygpucoll.reduce(torch.ones(3)).item(), "torch._dynamo" in sys.modules)
    """
    assert run_python(script) == "3.0 False\n"


# A mesh of two CPUs stands in for one of two GPUs.
JAX_SETTINGS = """
    import contextlib, sys
    import jax, numpy as np
    import pygpucoll
    from pygpucoll._jax import LIBRARY

    cpus, device = jax.devices("cpu"), jax.devices(sys.argv[1])[-1]
    with jax.default_device(device):
        inputs = [jax.numpy.ones(3), jax.device_put(np.ones(3, "float32"), device)]
    assert [a.committed for a in inputs] == [False, True]

    def on_mesh(kind):
        return lambda: jax.set_mesh(jax.make_mesh((2,), ("x",), (kind,), devices=cpus))

    def check(a, n):
        if device.platform == "cpu":  # where no call would ask JAX for a result
            result, _ = LIBRARY.allocate(a, (n,), None, "float32", None)
        else:
            result = pygpucoll.segmented_reduce(a, lengths=[3] + [0] * (n - 1))
            assert np.asarray(result).tolist() == [3] + [0] * (n - 1)
        assert (result.shape, result.devices(), result.committed) == ((n,), {device}, a.committed)

    meshes = map(on_mesh, [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
    settings = [contextlib.nullcontext, jax.disable_jit, *meshes]
    for n, setting in enumerate(settings, start=1):  # each size compiles an allocator of its own
        for a in inputs:
            with setting():
                check(a, n)
                jax.jit(lambda: check(a, n + 10))()
    print("placed")
"""


@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.real_gpu)])
def test_a_jax_result_is_placed_like_its_input_under_any_setting(request, platform):
    pytest.importorskip("jax")
    if platform == "gpu":
        libraries.load("jax", request.config)
    assert run_python(JAX_SETTINGS, platform, JAX_NUM_CPU_DEVICES="2") == "placed\n"
