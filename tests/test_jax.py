"""Calls inside JAX's transforms, by its own checker and against calls on NumPy arrays."""

import functools
import importlib

import libraries
import numpy as np
import pytest
from gradient_cases import CASES, KNOWN, SHARED_DECAYS, name_of
from routes import run_python

import pygpucoll

jax = pytest.importorskip("jax")
jnp = jax.numpy
check_grads = importlib.import_module("jax.test_util").check_grads

assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-6)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.real_gpu)])
def platform(request):
    if request.param == "gpu":
        libraries.load("jax", request.config)
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


@pytest.fixture
def cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


def prepare(case):
    return case.bind(jnp, jnp.asarray), [jnp.asarray(each) for each in case.inputs.values()]


# The rules are PyTorch's, whose tests take every case. Here each one compiles several programs.
@pytest.mark.parametrize("case", CASES[::25] + CASES[-10::4], ids=lambda case: case.name)
def test_derivatives(case, platform, x64):
    call, inputs = prepare(case)
    expected = case.bind(np, np.asarray)(*case.inputs.values())
    assert_close(jax.jit(call)(*inputs), expected, rtol=1e-13)
    check_grads(jax.jit(call), inputs, order=1, eps=1e-6)


@pytest.mark.parametrize("name", ["prod-segmented_scan-15", "recurrence-1"])
def test_second_derivatives(name, cpu, x64):
    call, inputs = prepare(next(case for case in CASES if case.name == name))
    check_grads(jax.jit(call), inputs, order=2, eps=1e-6)


@pytest.mark.parametrize("row", KNOWN[:9] + KNOWN[9::2], ids=name_of)
def test_zeros_ties_and_infinities(row, cpu):
    function, values, options, expected = row
    grad = jax.jit(jax.grad(lambda a: getattr(pygpucoll, function)(a, **options).sum()))
    assert_close(grad(np.array(values, "float32")), expected)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_recurrence_has_the_bits_of_an_eager_call(dtype, platform):
    x = jnp.asarray(np.random.default_rng(0).normal(size=(5000, 3)).astype(jnp.dtype(dtype)))

    def call(x):  # 0.999 is not a float32
        return pygpucoll.linear_recurrence(0.999, x, axis=0, initial=0.1)

    result = jax.jit(call)(x)
    assert (result.dtype, result.devices()) == (x.dtype, x.devices())
    np.testing.assert_array_equal(result, call(x))


def test_gradients_across_tiles(platform, x64):
    decay, x, weights = np.random.default_rng(1).uniform(size=(3, 20_001, 3))
    h, pull = jax.vjp(functools.partial(pygpucoll.linear_recurrence, axis=0), decay, x)
    states = weights.copy()
    for i in range(len(x) - 2, -1, -1):
        states[i] += decay[i + 1] * states[i + 1]
    expected = states * np.vstack([np.zeros(3), np.asarray(h)[:-1]]), states
    assert_close(pull(weights), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "case", SHARED_DECAYS[1::3] + SHARED_DECAYS[8:9], ids=lambda case: case.name
)
def test_a_decay_that_lanes_share_follows_a_loop(case, platform, x64):
    def call(decay):
        return pygpucoll.linear_recurrence(**{**case.inputs, "decay": decay}, **case.options)

    (grad,) = jax.vjp(call, jnp.asarray(case.inputs["decay"]))[1](case.weights.conj())
    assert_close(grad.conj(), case.expected, rtol=1e-11, atol=1e-11)


def test_subnormal_numbers_are_kept(cpu):
    tiny = np.full(3, 1e-40, "float32")
    np.testing.assert_array_equal(np.asarray(jax.jit(pygpucoll.inclusive_sum)(tiny)), tiny.cumsum())


def test_nothing_goes_through_the_host(platform):
    step = jax.jit(jax.grad(lambda x: pygpucoll.linear_recurrence(x[0], x, axis=0).sum()))
    text = step.lower(jnp.ones((8, 4))).as_text()
    assert text.count("custom_call @pygpucoll") == 2
    assert "callback" not in text
    assert "8x4xf32>, tensor<4xf32>)" in text  # the decay is not expanded


@pytest.mark.parametrize("axes", [(0, 0, None), (None, 1, None), (1, None, 0)])
def test_vmap(axes, platform):
    def call(x, decay, lengths):
        def loss(x, decay):
            h = pygpucoll.linear_recurrence(decay, x, axis=0, lengths=lengths, initial=decay)
            return pygpucoll.segmented_reduce(h, "max", lengths=lengths).sum()

        return jnp.vstack(jax.grad(loss, (0, 1))(x, decay))

    random = np.random.default_rng(2)
    batches = *(random.random(shape, "float32") for shape in [(2, 5, 3), (2, 3)]), [[2, 3], [4, 1]]
    pairs = [(np.asarray(each), axis) for each, axis in zip(batches, axes, strict=True)]
    inputs = [each[0] if axis is None else np.moveaxis(each, 0, axis) for each, axis in pairs]
    items = [[each[0 if axis is None else i] for each, axis in pairs] for i in range(2)]
    call = jax.jit(call)
    assert_close(jax.vmap(call, axes)(*inputs), [call(*item) for item in items], rtol=1e-5)


def test_inside_other_transforms(cpu):
    def total(a):
        return pygpucoll.inclusive_scan(a, "prod").sum()

    def looped(a):
        return jax.lax.scan(lambda carry, row: (carry + total(row), None), 0.0, a[None])[0]

    a = jnp.array([3.0, 0, 2, 5])
    for function in (total, jax.checkpoint(total), looped):
        assert jax.grad(function)(a).tolist() == [1, 39, 0, 0]
    with jax.disable_jit():
        assert jax.grad(total)(a).tolist() == [1, 39, 0, 0]
    assert jax.jit(jax.hessian(total))(a)[1].tolist() == [13, 0, 18, 6]
    assert jax.linear_transpose(pygpucoll.inclusive_sum, a)(a)[0].tolist() == [10, 7, 7, 5]


def test_a_users_operator(platform):
    affine = pygpucoll.Operator(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (1.0, 0.0))

    def states(x, start):
        return pygpucoll.inclusive_scan((0.5, x), affine, initial=(1.0, start))[1]

    x, starts = jnp.array([4.0, 0, 1]), jnp.array([0.0, 8])
    assert jax.jit(jax.vmap(states, (None, 0)))(x, starts).tolist() == [[4, 2, 2], [8, 4, 3]]
    with pytest.raises(TypeError, match="Operator has no gradient"):
        jax.jacrev(states)(x, 0.0)


def test_segments_on_the_host_are_read_before_jax_narrows_them(cpu):
    wide, ones = np.array([0, 2**32]), jnp.ones(2)
    assert jax.jit(lambda a: pygpucoll.segmented_scan(a, keys=wide))(ones).tolist() == [1, 1]
    options = {"groups": wide, "num_segments": 1, "check": False}
    assert jax.jit(lambda a: pygpucoll.segmented_reduce(a, **options))(ones).tolist() == [1]


def test_a_traced_python_number_is_weak(cpu):
    result = jax.jit(pygpucoll.linear_recurrence)(0.5, jnp.ones(3, "bfloat16"))
    assert (result.dtype, result.tolist()) == (jnp.bfloat16, [1, 1.5, 1.75])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: pygpucoll.reduce(a, out=np.zeros(())), TypeError, "out is not supported"),
        (lambda a: pygpucoll.reduce(a, stream=0), TypeError, "stream is not supported"),
        (lambda a: pygpucoll.reduce(a, device="cpu"), TypeError, "device is not supported"),
        (lambda a: pygpucoll.reduce(a, "argmax"), TypeError, "dtype='int32'"),
        (lambda a: pygpucoll.reduce(a, "xor"), TypeError, "not supported for the type"),
        (lambda a: pygpucoll.segmented_reduce(a, keys=a), TypeError, "keys needs num_segments"),
        (lambda a: pygpucoll.segmented_scan(a, flags=a[1:]), ValueError, "flags has 2 values"),
        (lambda a: pygpucoll.segmented_scan(a, offsets=a), TypeError, "must be integers"),
        (lambda a: pygpucoll.segmented_scan(a, offsets=[0, 2, 1, 3]), ValueError, "offsets"),
        (lambda a: pygpucoll.segmented_reduce(a, keys=a, num_segments=-1), ValueError, "negative"),
        (lambda a: pygpucoll.reduce(a, initial=a), ValueError, "initial has the shape"),
        (lambda a: pygpucoll.reduce(a[:0], "max"), ValueError, "empty array"),
    ],
)
def test_errors_come_while_tracing(call, error, words):
    with pytest.raises(error, match=words):
        jax.eval_shape(call, np.ones(3, "float32"))


def test_an_error_while_a_program_runs(cpu):
    scan = jax.jit(lambda a, offsets: pygpucoll.segmented_scan(a, offsets=offsets))
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=r"pygpucoll: offsets"):
        scan(jnp.ones(3), jnp.array([0, 2, 1, 3])).block_until_ready()
    assert scan(jnp.ones(3), jnp.array([0, 1, 1, 3])).tolist() == [1, 1, 2]


def test_shard_map_and_an_exit_with_work_under_way():
    script = """
        import time
        import jax, jax.numpy as jnp, numpy as np
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        import pygpucoll

        def loss(decay, x):
            h = pygpucoll.linear_recurrence(decay, x, axis=1, initial=jnp.ones(1))
            best = pygpucoll.segmented_reduce(h, "max", lengths=[2, 3], axis=1)
            return pygpucoll.reduce(best, "logsumexp", axis=1)

        def grads(function, *inputs):
            return jax.jit(jax.grad(lambda *each: function(*each).sum(), (0, 1)))(*inputs)

        decay, x = (np.random.default_rng(0).random(shape, "float32") for shape in [5, (4, 5)])
        expected = grads(loss, decay, x)
        for kind in (AxisType.Auto, AxisType.Explicit):
            with jax.set_mesh(mesh := jax.make_mesh((2,), ("batch",), (kind,))):
                rows = jax.device_put(x, NamedSharding(mesh, P("batch")))
                by_hand = jax.shard_map(loss, in_specs=(P(), P("batch")), out_specs=P("batch"))
                for function in (by_hand, loss):
                    for ours, theirs in zip(grads(function, decay, rows), expected):
                        np.testing.assert_allclose(ours, theirs, rtol=1e-5)

        @jax.jit
        def long(a, steps):  # XLA takes a program with so much arithmetic to a thread of its own
            return jax.lax.fori_loop(0, steps, lambda _, b: pygpucoll.inclusive_sum(b), (a @ a)[0])

        long(jnp.zeros((256, 256)), 1).block_until_ready()
        under_way = long(jnp.zeros((256, 256)), 10**5)
        time.sleep(0.1)
        print("agreed", under_way.is_ready())
    """
    assert run_python(script, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu") == "agreed False\n"
