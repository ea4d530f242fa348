"""Gradients in PyTorch, by its own checkers, and against its own operators and plain loops."""

import numpy as np
import pytest
from gradient_cases import CASES, KNOWN, SHARED_DECAYS, name_of

import pygpucoll

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")  # forward mode uses it

GPU = pytest.param("cuda", marks=pytest.mark.real_gpu)
# Second derivatives are made of first ones, so a share of the cases does for them.
TWICE = {case.name for case in CASES[::4] + CASES[-12:]}


@pytest.fixture(params=["cpu", GPU])
def device(request):
    return request.param


def leaf(values, device, dtype=None):
    return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)


def random(shape, device, seed, dtype=torch.float64):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape)).to(device, dtype)


@pytest.mark.parametrize(
    ("case", "device"),
    [pytest.param(case, "cpu", id=case.name) for case in CASES]
    # The rules are the same on a GPU, where each case compiles several kernels.
    + [pytest.param(case, "cuda", id=f"{case.name}-cuda", marks=GPU.marks) for case in CASES[::13]],
)
def test_first_and_second_derivatives(case, device):
    call = case.bind(torch, lambda values: torch.tensor(values, device=device))
    inputs = [leaf(values, device) for values in case.inputs.values()]
    torch.manual_seed(0)
    checks = {"check_undefined_grad": False, "fast_mode": True}
    torch.autograd.gradcheck(call, inputs, check_forward_ad=True, check_batched_grad=True, **checks)
    if case.name in TWICE:
        torch.autograd.gradgradcheck(call, inputs, check_fwd_over_rev=True, **checks)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_calls_that_take_shortcuts(reverse):
    offsets = torch.tensor([0, 1, 1, 3])

    def call(decay, x):
        h = pygpucoll.linear_recurrence(decay, x, axis=0, reverse=reverse, offsets=offsets)
        return pygpucoll.inclusive_sum(h, axis=-1, reverse=reverse)

    inputs = [random((2, 3), "cpu", seed).T.requires_grad_() for seed in (0, 1)]
    result = call(*inputs)
    assert result.grad_fn.name() == "RunningSumBackward"
    assert result.grad_fn.next_functions[0][0].name() == "RecurrenceBackward"
    torch.autograd.gradcheck(call, inputs, check_batched_grad=True)
    torch.autograd.gradgradcheck(call, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("axis", [0, -1])
def test_the_segment_sums_that_take_a_shortcut(axis, device):
    a, offsets = random((5, 5), device, 0).requires_grad_(), torch.tensor([0, 2, 2, 5]).to(device)

    def call(a):
        return pygpucoll.segmented_reduce(a, offsets=offsets, axis=axis)

    assert call(a).grad_fn.name() == "SegmentSumsBackward"
    torch.autograd.gradcheck(call, a, check_batched_grad=True)
    torch.autograd.gradgradcheck(call, a, check_fwd_over_rev=True, fast_mode=True)
    assert torch.equal(torch.autograd.grad(call(a).sum(), a)[0], torch.ones_like(a))


@pytest.mark.parametrize("name", ["float32", "bfloat16", "complex64"])
@pytest.mark.parametrize("width", [1, 64])
def test_each_row_gets_its_segments_gradient(name, width, device):
    lengths = torch.tensor([0, 9000, 1, 0, 0, *range(40), 0], device=device)
    a = torch.zeros(9781, width, dtype=getattr(torch, name), device=device, requires_grad=True)
    weights = random((len(lengths), width), device, 0, a.dtype)
    offsets = torch.cat([lengths[:1], lengths.cumsum(0)])
    for segments in ({"offsets": offsets}, {"lengths": lengths}):
        (grad,) = torch.autograd.grad(pygpucoll.segmented_reduce(a, **segments), a, weights)
        assert torch.equal(grad, weights.repeat_interleave(lengths, 0))


def test_roundings_do_not_build_up_along_a_logsumexp(device):
    a = torch.full((200_000,), -18.0, device=device)  # each has a share below 2**-25
    a[0] = 0
    (grad,) = torch.autograd.grad(pygpucoll.inclusive_scan(a.requires_grad_(), "logsumexp")[-1], a)
    torch.testing.assert_close(grad, a.double().softmax(0).float(), rtol=1e-5, atol=0)


@pytest.mark.parametrize("row", KNOWN, ids=name_of)
@pytest.mark.parametrize("twice", [False, True])
def test_zeros_ties_and_infinities(row, twice, device):
    function, values, options, expected = row
    a = leaf(values, device, torch.float32)
    total = getattr(pygpucoll, function)(a, **options).sum()
    (grad,) = torch.autograd.grad(total, a, create_graph=twice)
    np.testing.assert_allclose(grad.detach().cpu(), expected, rtol=1e-6)


def test_a_products_second_derivatives_are_exact_at_zeros():
    a = torch.tensor([3.0, 0, 0, 5])
    expected = torch.zeros(4, 4)
    expected[1, 2] = expected[2, 1] = 15
    hessian = torch.autograd.functional.hessian
    assert torch.equal(hessian(lambda a: pygpucoll.reduce(a, "prod"), a), expected)
    assert torch.equal(hessian(lambda a: pygpucoll.inclusive_scan(a, "prod")[3], a), expected)


def test_a_zero_hides_a_product_that_overflows(device):
    a = leaf([1e-20, 0, 1e20, 1e20, 1e20], device, torch.float32)
    pygpucoll.inclusive_scan(a, "prod")[-1].backward()
    assert a.grad.tolist() == [0, np.inf, 0, 0, 0]


THEIRS = {
    "sum": lambda a: a.cumsum(0),
    "prod": lambda a: a.cumprod(0),
    "max": lambda a: a.cummax(0).values,
    "logsumexp": lambda a: a.logcumsumexp(0),
}


@pytest.mark.parametrize("op", THEIRS)
@pytest.mark.parametrize("shape", [(70_001,), (2_500, 33)], ids=str)
def test_across_tiles_and_segments(op, shape, device):
    a, weights = random(shape, device, 1), random(shape, device, 2)
    a = {"prod": 1 + a / 100, "max": (a * 4).round()}.get(op, a).requires_grad_()
    lengths = [1023, 0, 1, 1025, shape[0] - 2049]
    whole = pygpucoll.inclusive_scan(a, op, axis=0)
    packed = pygpucoll.segmented_scan(a, op, lengths=torch.tensor(lengths, device=device))
    parts = torch.cat([THEIRS[op](part) for part in a.split(lengths) if len(part)])
    for ours, theirs in ((whole, THEIRS[op](a)), (packed, parts)):
        (grad,) = torch.autograd.grad(ours, a, weights, retain_graph=True)
        (expected,) = torch.autograd.grad(theirs, a, weights)
        torch.testing.assert_close(grad, expected, rtol=1e-8, atol=1e-9 * expected.abs().max())
        assert torch.equal(grad, torch.autograd.grad(ours, a, weights)[0])


@pytest.mark.parametrize(("name", "bits"), [("float32", 24), ("bfloat16", 8)])
def test_a_packed_recurrence_follows_a_loop(name, bits, device):
    dtype, lengths = getattr(torch, name), [257, 0, 1, 142]
    decay, x, weights = (random((400, 40), device, seed, dtype) for seed in range(3))
    inputs = [decay.sigmoid(), x, random((4, 40), device, 3, dtype)]
    decay, x, initial = (each.requires_grad_() for each in inputs)
    h = pygpucoll.linear_recurrence(decay, x, lengths=lengths, axis=0, initial=initial)
    h.backward(weights)

    exact = [each.detach().cpu().double().requires_grad_() for each in inputs]
    steps, states = zip(*exact[:2], strict=True), []
    for state, length in zip(exact[2], lengths, strict=True):
        for _, (gate, term) in zip(range(length), steps, strict=False):
            states.append(state := gate * state + term)
    torch.stack(states).backward(weights.cpu().double())
    for ours, theirs in zip(inputs, exact, strict=True):
        assert ours.grad.dtype == dtype
        # The decay's is a product with a rounded state, and is rounded itself.
        bound = {"rtol": 2.0 ** (2 - bits), "atol": 1e-5}
        torch.testing.assert_close(ours.grad.cpu().double(), theirs.grad, **bound)


@pytest.mark.parametrize("width", [5, 24, 64])
def test_a_decay_that_channels_share(width, device):
    decay = random((2, 70, 3, 1), device, 0).sigmoid().requires_grad_()
    x, weights = (random((2, 70, 3, width), device, seed) for seed in (1, 2))
    shared, copied = (
        torch.autograd.grad(pygpucoll.linear_recurrence(each, x, axis=1), decay, weights)
        for each in (decay, decay.repeat(1, 1, 1, width))
    )
    torch.testing.assert_close(shared, copied, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("case", SHARED_DECAYS, ids=lambda case: case.name)
def test_a_decay_that_lanes_share_follows_a_loop(case, device):
    inputs = {name: leaf(values, device) for name, values in case.inputs.items()}
    h = pygpucoll.linear_recurrence(**inputs, **case.options)
    (grad,) = torch.autograd.grad(h, inputs["decay"], torch.tensor(case.weights).to(device))
    np.testing.assert_allclose(grad.cpu(), case.expected, rtol=1e-11, atol=1e-11)


def test_a_shared_decay_keeps_its_precision_beside_a_narrow_input(device):
    decay = random((50, 3), device, 0, torch.float32).sigmoid().requires_grad_()
    x = random((4, 50, 3), device, 1, torch.bfloat16).requires_grad_()
    pygpucoll.linear_recurrence(decay, x, axis=1).sum().backward()
    exact = decay.detach().double().requires_grad_()
    pygpucoll.linear_recurrence(exact.repeat(4, 1, 1), x.detach().double(), axis=1).sum().backward()
    torch.testing.assert_close(decay.grad.double(), exact.grad, rtol=0, atol=1e-5)
    assert x.grad.dtype == x.dtype


def test_a_skipped_step_gives_a_shared_decay_nothing_even_after_an_infinity(device):
    decay = leaf([0.5, 0.5, 0.5], device)
    x = torch.tensor([[np.inf, np.nan, np.nan], [1, 2, 4]], device=device)
    pygpucoll.linear_recurrence(decay, x, axis=1, ignore_nan=True).sum().backward()
    assert decay.grad.tolist() == [0, 1.5, 2.5]


@pytest.mark.parametrize("segments", [{}, {"lengths": [2, 0]}], ids=["whole", "packed"])
def test_an_initial_nan_that_is_ignored_gives_a_shared_decay_nothing(segments, device):
    decay, x = leaf([[0.5], [0.5]], device), torch.ones(2, 2, device=device)
    for initial, expected in (np.nan, [0, 2]), (torch.tensor([np.nan, 4.0]), [6, 4]):
        h = pygpucoll.linear_recurrence(
            decay, x, axis=0, initial=initial, ignore_nan=True, **segments
        )
        assert torch.autograd.grad(h.sum(), decay)[0].flatten().tolist() == expected


@pytest.mark.parametrize("shape", [(), (7,), (60, 1), (60, 7), (16, 60, 1), (16, 1, 7)], ids=str)
@pytest.mark.parametrize("segments", [{}, {"lengths": [20, 40]}], ids=["whole", "packed"])
def test_the_gradient_of_a_shared_decay_is_never_expanded(shape, segments):
    decay, x = torch.rand(shape, requires_grad=True), torch.rand(16, 60, 7, requires_grad=True)
    h = pygpucoll.linear_recurrence(decay, x, axis=1, **segments)
    with torch.profiler.profile(profile_memory=True) as profile:
        torch.autograd.grad(h, (decay, x), x.detach())
    sizes = [event.self_cpu_memory_usage for event in profile.events()]
    assert [size for size in sizes if size > x.nbytes // 4] == [x.nbytes]


def saved_by(call):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda each: saved.append(each), id):
        result = call()
    return result, [each.data_ptr() for each in saved]


def test_little_is_kept_for_the_backward_pass():
    decay, x = leaf([0.5, 0.25], "cpu"), torch.ones(5, 2, requires_grad=True)
    h, saved = saved_by(lambda: pygpucoll.linear_recurrence(decay, x, axis=0))
    assert saved == [decay.data_ptr(), h.data_ptr()]
    assert saved_by(lambda: pygpucoll.inclusive_sum(x, axis=0))[1] == []


def test_an_input_that_changes_before_the_backward_pass_is_noticed():
    a = leaf([1.0, 2.0], "cpu") * 1
    result = pygpucoll.inclusive_scan(a, "prod")
    a += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_a_gradient_that_has_no_memory(device):
    a = leaf([1.0, 2.0], device)
    results = [pygpucoll.inclusive_sum(a, axis=axis) for axis in (None, 0)]
    for result in results + [pygpucoll.linear_recurrence(a, a, axis=axis) for axis in (None, 0)]:
        assert torch.autograd.grad(torch.sgn(result).sum(), a)[0].tolist() == [0, 0]


def test_other_arrays_beside_a_tensor(device):
    start = leaf(2.0, device, torch.float64)
    pygpucoll.linear_recurrence(np.array([0.5, 3], ">f8"), [1, 1], initial=start).sum().backward()
    assert start.grad.item() == 2
    decay = leaf([0.5, 0.5], device)
    h = pygpucoll.linear_recurrence(decay, 1)
    h.sum().backward()
    assert (h.dtype, decay.grad.tolist()) == (torch.float32, [0, 1])
    a = leaf([1.0, 2.0, 4.0], device)
    pygpucoll.segmented_reduce(a, "mean", groups=pygpucoll.group_by(["y", "x", "y"]))[1].backward()
    assert a.grad.tolist() == [0.5, 0, 0.5]


def test_a_shape_may_depend_on_the_data_outside_a_trace(device):
    a = leaf([1.0, 2.0, 4.0], device)
    result = pygpucoll.segmented_reduce(a, "max", keys=torch.tensor([3, 3, 1], device=device))
    result.backward(torch.tensor([5.0, 7.0], device=device))
    assert a.grad.tolist() == [0, 5, 7]
    with pytest.raises(ValueError, match="offsets"):
        pygpucoll.segmented_reduce(a, offsets=torch.tensor([0, 2, 1, 3], device=device))


@pytest.mark.parametrize("op", ["sum", "prod", "max", "logsumexp", "last"])
@pytest.mark.parametrize("form", ["keys", "groups"])
def test_with_no_elements_initial_has_all_the_gradient(op, form):
    a, start = torch.ones(0, 2, requires_grad=True), leaf(2.0, "cpu")
    segments = {form: torch.zeros(0, dtype=torch.uint8), "num_segments": 3}
    total = pygpucoll.segmented_reduce(a, op, initial=start, **segments).sum()
    total += pygpucoll.inclusive_scan(a, op, axis=0, initial=start, include_initial=True).sum()
    total.backward()
    assert (a.grad.shape, start.grad.item()) == ((0, 2), 3 * 2 + 2)


def test_integers_have_no_gradient():
    a = leaf([1.0, 5.0, 2.0], "cpu")
    for op, options, expected in (("argmax", {}, 1), ("sum", {"dtype": torch.int32}, 8)):
        result = pygpucoll.reduce(a, op, **options)
        assert (result.item(), result.requires_grad) == (expected, False)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"out": torch.zeros(2)}, TypeError, "out is not supported"),
        ({"device": "cpu"}, TypeError, "device is not supported"),
        ({"stream": 0}, TypeError, "stream is not supported"),
        ({"axis": 2}, np.exceptions.AxisError, "axis 2"),
        ({"axis": (0, -2)}, ValueError, "twice"),
        ({"axis": 0.0}, TypeError, "axis must be an integer"),
        ({"op": "add"}, ValueError, "op must be"),
        ({"op": np.subtract}, TypeError, "op must be"),
        ({"op": "xor"}, TypeError, "not supported for the type float32"),
        ({"where": [True] * 3}, ValueError, "where has the shape"),
        ({"axis": 0, "initial": [1, 2, 3]}, ValueError, "initial has the shape"),
    ],
)
def test_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        pygpucoll.reduce(torch.ones(4, 2, requires_grad=True), **options)
