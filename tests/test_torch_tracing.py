"""PyTorch's transforms, compilers and tracers, on our registered operators."""

import importlib
import io

import numpy as np
import pytest
from gradient_cases import CASES
from routes import run_python

import pygpucoll

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")

NAMED = {case.name: case for case in CASES}
SOME = ["sum-segmented_reduce-14", "prod-inclusive_scan-5", "max-segmented_reduce-10"]
SOME += ["logsumexp-segmented_scan-16", "var-reduce-2", "recurrence-8"]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def device(request):
    pygpucoll.reduce(torch.ones(1))  # from now on, plain tensors take their shortcut
    return request.param


@pytest.fixture(autouse=True)
def forget_compiled_code():
    yield
    torch.compiler.reset()
    # Or a fake call would skip its rehearsal, because an earlier test made the like.
    importlib.import_module("pygpucoll._torch.kernels")._type_of_result.cache_clear()


def prepare(name, device):
    case = NAMED[name]
    inputs = [
        torch.tensor(each, device=device, requires_grad=True) for each in case.inputs.values()
    ]
    return case.bind(torch, lambda values: torch.tensor(values, device=device)), inputs


def with_gradients(call, *inputs):
    result = call(*inputs)
    wanted = [each for each in inputs if each.requires_grad]
    return result, *torch.autograd.grad(result.abs().square().sum(), wanted)


def model(x, gate, offsets):
    """Every public function."""
    h = pygpucoll.linear_recurrence(gate.sigmoid(), x, axis=0, offsets=offsets, initial=0.5)
    h = pygpucoll.inclusive_sum(h, axis=1) + pygpucoll.exclusive_sum(x, axis=0, reverse=True)
    h = h * pygpucoll.exclusive_scan(gate, np.multiply, axis=1)
    h = h + pygpucoll.inclusive_scan(x, "max", axis=0, include_initial=True)[1:]
    h = h - pygpucoll.segmented_scan(x, "logsumexp", offsets=offsets)
    return pygpucoll.segmented_reduce(h, offsets=offsets) / pygpucoll.reduce(x, "std", ddof=1)


def data(rows, segments, device):
    random = np.random.default_rng(rows)
    x, gate = (
        torch.tensor(each, device=device, requires_grad=True)
        for each in random.normal(size=(2, rows, 3))
    )
    offsets = [0, *sorted(random.integers(rows, size=segments - 1)), rows]
    return x, gate, torch.tensor(offsets, device=device)


class Model(torch.nn.Module):
    def forward(self, x, gate, offsets):
        return model(x, gate, offsets)


class Calls(torch.utils._python_dispatch.TorchDispatchMode):
    """Notes the first call of each of our operators."""

    def __init__(self):
        super().__init__()
        self.first = {}

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "pygpucoll":
            self.first.setdefault(operator, arguments)
        return operator(*arguments, **(options or {}))


def test_opcheck(device):
    with Calls() as calls:
        for name in ("max-segmented_scan-17", "recurrence-8", "sum-segmented_reduce-14"):
            call, inputs = prepare(name, device)
            with_gradients(call, *inputs)
    names = {"reduce", "scan", "gather", "linear_recurrence", "linear_recurrence_backward"}
    assert {operator._opname for operator in calls.first} == names
    for operator, arguments in calls.first.items():
        forward = not operator._opname.endswith("backward")
        leaves = [
            each.detach().nan_to_num().requires_grad_(forward)
            if isinstance(each, torch.Tensor) and (each.is_floating_point() or each.is_complex())
            else each
            for each in arguments
        ]
        torch.library.opcheck(operator, leaves)


def test_one_compiled_graph_serves_every_size(device):
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    for stance, rows, segments in (("default", 7, 4), ("fail_on_recompile", 12, 5)):
        inputs = data(rows, segments, device)
        with torch.compiler.set_stance(stance):
            results = with_gradients(compiled, *inputs)
        torch.testing.assert_close(results, with_gradients(model, *inputs))


def test_a_first_call_inside_torch_compile(device):
    script = """
        import sys
        import pygpucoll
        import torch

        backend = "inductor" if sys.argv[1] == "cuda" else "eager"  # C++ takes too long

        @torch.compile(backend=backend, fullgraph=True, dynamic=True)
        def scan(x, decay):
            sums = pygpucoll.inclusive_sum(x.T, axis=0)
            return pygpucoll.linear_recurrence(decay, sums, axis=0).T

        x = torch.ones(2, 3, device=sys.argv[1], requires_grad=True)
        frozen = torch.nn.Parameter(x.T / 2, requires_grad=False)
        result = scan(x, frozen)
        result.backward(torch.ones_like(result))
        print(result[0].tolist(), x.grad[0].tolist())
    """
    assert run_python(script, device) == "[1.0, 2.5, 4.25] [4.25, 2.5, 1.0]\n"


def compiled(function, fullgraph=True):
    return torch.compile(function, backend="aot_eager", fullgraph=fullgraph)


@pytest.mark.parametrize("dtype", [torch.bfloat16, "bfloat16", np.float16])
def test_a_compiled_sum_of_bools(dtype, device):
    scan = compiled(lambda a: pygpucoll.inclusive_sum(a, dtype=dtype))
    result = scan(torch.ones(4, dtype=torch.bool, device=device))
    assert result.dtype == (torch.float16 if dtype is np.float16 else torch.bfloat16)
    assert result.tolist() == [1, 2, 3, 4]


def test_compiled_autograd():
    a = torch.tensor([3.0, 0, 2, 5], requires_grad=True)
    total = pygpucoll.inclusive_scan(a, "prod").sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
        total.backward()
    assert a.grad.tolist() == [1, 39, 0, 0]


def test_a_compiled_maximum_from_minus_infinity(device):
    a = torch.tensor([1.0, 5, 2], device=device, requires_grad=True)
    best = compiled(lambda a: pygpucoll.segmented_reduce(a, "max", lengths=[3], initial=-np.inf))
    best(a).sum().backward()
    assert a.grad.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("call", "words", "expected"),
    [
        (lambda a: pygpucoll.inclusive_sum(a, out=a), "out=", [1, 2, 4]),
        (lambda a: pygpucoll.inclusive_sum(a, device="cpu"), "device=", [1, 2, 4]),
        (lambda a: pygpucoll.segmented_reduce(a, keys=a), "num_segments", [2, 2]),
        (lambda a: pygpucoll.segmented_scan(a, keys=["x", "y", "y"]), "only tensors", [1, 1, 3]),
        (lambda a: pygpucoll.inclusive_sum(a.numpy()), "only tensors", [1, 2, 4]),
        (lambda a: pygpucoll.group_by(-a).ids, "group_by", [1, 1, 0]),
        (lambda a: pygpucoll.reduce(a, pygpucoll.Operator(np.add, 0.0)), "Operator", 4),
        (lambda a: a * bool(pygpucoll.info()["threads"]), "info", [1, 1, 2]),
    ],
)
@pytest.mark.filterwarnings("error:Dynamo")
def test_what_cannot_be_compiled_breaks_the_graph(call, words, expected):
    with pytest.raises(torch._dynamo.exc.Unsupported, match=words):
        compiled(call)(torch.tensor([1.0, 1, 2]))
    torch.compiler.reset()
    assert compiled(call, fullgraph=False)(torch.tensor([1.0, 1, 2])).tolist() == expected


@pytest.mark.parametrize(
    ("segments", "slopes"),
    [
        (lambda ids: {"keys": ids}, [1, 0.5, 0.5]),
        (lambda ids: {"groups": ids}, [1, 0.5, 0.5]),
        (lambda ids: {"keys": ["x", "x", "y"]}, [0.5, 0.5, 1]),
        (lambda ids: {"groups": pygpucoll.group_by(ids)}, [1, 0.5, 0.5]),
        (lambda ids: {"groups": pygpucoll.group_by(["b", "a", "b"])}, [0.5, 1, 0.5]),
    ],
)
def test_a_gradient_crosses_a_break_in_the_graph(segments, slopes, device):
    def means(a, ids):
        return 2 * pygpucoll.segmented_reduce(a / 2, "mean", **segments(ids))

    function, ids = compiled(means, fullgraph=False), torch.tensor([0, 1, 1], device=device)
    for _ in range(2):
        a = torch.tensor([1.0, 2, 3], device=device, requires_grad=True)
        function(a, ids).sum().backward()
        assert a.grad.tolist() == slopes


def test_a_call_from_a_function_that_is_not_compiled(device):
    """What such a function calls is compiled all the same, unless we turn the compiler off."""

    @torch.compiler.disable(recursive=False)
    def every_function(a):
        halves = {"lengths": [1, 2]}
        return [
            pygpucoll.reduce(a, "max", keepdims=True),
            pygpucoll.inclusive_sum(a, reverse=True),
            pygpucoll.exclusive_sum(a),
            pygpucoll.inclusive_scan(a, "prod"),
            pygpucoll.exclusive_scan(a, "prod"),
            pygpucoll.segmented_scan(a, **halves),
            pygpucoll.segmented_reduce(a, **halves),
            pygpucoll.linear_recurrence(2, a),
        ]

    a = torch.tensor([1.0, 2, 3], device=device, requires_grad=True)
    results = compiled(lambda a: every_function(a), fullgraph=False)(a)
    scans = [[6, 5, 3], [0, 1, 3], [1, 2, 6], [1, 1, 2], [1, 2, 5]]
    assert [each.tolist() for each in results] == [[3], *scans, [1, 5], [1, 4, 11]]


def test_traced_keys_are_not_grouped(device):
    """A program would keep the groups of the keys that it was traced with."""
    make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
    keys = torch.ones(3, device=device)

    def count(keys):
        return keys * len(pygpucoll.group_by(keys))

    for function, given in [
        (make_fx(count), keys),
        (torch.vmap(count), keys[None]),
        (count, keys.to("meta")),
        (count, keys.clone().requires_grad_()),
    ]:
        with pytest.raises(TypeError, match="group_by takes no keys that are traced"):
            function(given)


def test_a_groups_is_compiled_as_its_ids(device):
    def means(a, groups):
        return pygpucoll.segmented_reduce(a, "mean", groups=groups)

    function = compiled(means)
    for keys, expected, slopes in [
        ([30, 10, 30], [2, 2], [0.5, 1, 0.5]),
        ([7, 9, 8], [1, 3, 2], [1, 1, 1]),
    ]:
        a = torch.tensor([1.0, 2, 3], device=device, requires_grad=True)
        result = function(a, pygpucoll.group_by(torch.tensor(keys, device=device)))
        result.sum().backward()
        assert (result.tolist(), a.grad.tolist()) == (expected, slopes)


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict, device):
    rows = torch.export.Dim("rows")
    shapes = {0: rows}, {0: rows}, {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(Model(), data(7, 4, device), dynamic_shapes=shapes, strict=strict)
    file = io.BytesIO()
    torch.export.save(program, file)
    loaded, inputs = torch.export.load(file).module(), data(12, 5, device)
    torch.testing.assert_close(with_gradients(loaded, *inputs), with_gradients(model, *inputs))


def make_fx(function, inputs, **options):
    proxies = importlib.import_module("torch.fx.experimental.proxy_tensor")
    return proxies.make_fx(function, **options)(*inputs)


@pytest.mark.parametrize(
    "record",
    [
        make_fx,
        lambda *arguments: make_fx(*arguments, pre_dispatch=True),
        lambda *arguments: make_fx(*arguments, tracing_mode="symbolic"),
        lambda *arguments: torch.jit._trace.trace(*arguments),  # later releases do not export it
    ],
    ids=["make_fx", "pre_dispatch", "symbolic", "jit.trace"],
)
def test_a_recording_runs_on_new_data(record, device):
    example = [each.detach() for each in data(7, 4, device)]
    recorded, inputs = record(model, example), data(12, 5, device)
    torch.testing.assert_close(with_gradients(recorded, *inputs), with_gradients(model, *inputs))
    with pytest.raises(TypeError, match="out is not supported inside a trace"):
        record(lambda a: pygpucoll.inclusive_sum(a, axis=0, out=a), example[:1])
    with pytest.raises(TypeError, match="by keys needs num_segments"):
        record(lambda a: pygpucoll.segmented_reduce(a, keys=a), example[2:])


def test_a_tangent(device):
    forward_ad, ones = torch.autograd.forward_ad, torch.ones(4, device=device)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(ones, ones.clone())
        result = forward_ad.unpack_dual(pygpucoll.inclusive_sum(dual) + dual)
    assert result.tangent.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("name", SOME)
def test_function_transforms(name, device):
    call, (first, *others) = prepare(name, device)

    def loss(a):
        return call(a if not first.is_complex() else a + first, *others).abs().square().sum()

    func, point = torch.func, first.detach().real.contiguous()
    expected = torch.autograd.functional.hessian(loss, point)
    torch.testing.assert_close(func.hessian(loss)(point), expected)
    torch.testing.assert_close(func.jacrev(func.jacrev(loss))(point), expected)
    torch.testing.assert_close(func.jacfwd(func.jacfwd(loss))(point), expected)
    torch.testing.assert_close(func.functionalize(loss)(point), loss(point))


def test_forward_mode_where_pytorch_keeps_no_tangents(device):
    """That is in an inference tensor, and in what a dispatch mode runs."""
    forward_ad, ones = torch.autograd.forward_ad, torch.ones(3, device=device)
    with torch.inference_mode():
        frozen = ones.clone()
    counter = importlib.import_module("torch.utils.flop_counter").FlopCounterMode(display=False)
    with forward_ad.dual_level():
        assert pygpucoll.inclusive_sum(frozen).tolist() == [1, 2, 3]
        with counter:
            sums = pygpucoll.inclusive_sum(forward_ad.make_dual(ones, 2 * ones))
        assert forward_ad.unpack_dual(sums).tangent.tolist() == [2, 4, 6]


def test_a_transform_inside_torch_compile():
    a = torch.tensor([3.0, 0, 2, 5])

    def total(a):
        return pygpucoll.inclusive_scan(a, "prod").sum()

    assert compiled(torch.func.grad(total))(a).tolist() == [1, 39, 0, 0]
    assert compiled(lambda a: torch.func.jvp(total, (a,), (torch.ones(4),))[1])(a).item() == 40


def test_a_plain_tensor_inside_a_transform(device):
    ones = torch.ones(4, device=device)
    grad = torch.func.grad(lambda a: a @ pygpucoll.inclusive_sum(ones))(ones)
    assert grad.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("dims", [(0, 0, None), (None, 2, None), (1, None, 0), (None, None, 1)])
def test_vmap(dims, device):
    items = [data(7, 4, device)]
    items += [(items[0][0] + 1, -items[0][1], torch.tensor([0, 0, 3, 6, 7], device=device))]
    columns = list(zip(*items, strict=True))
    inputs = [
        each[0] if dim is None else torch.stack(each, dim)
        for each, dim in zip(columns, dims, strict=True)
    ]
    expected = [
        model(*(each[0 if dim is None else i] for each, dim in zip(columns, dims, strict=True)))
        for i in range(2)
    ]
    torch.testing.assert_close(torch.vmap(model, dims)(*inputs), torch.stack(expected))


def test_autocast_changes_no_type(device):
    weight = torch.full((2, 2), 0.5, device=device, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        x = torch.ones(600, 2, device=device) @ weight
        sums = pygpucoll.inclusive_sum(x, axis=0)
        h = pygpucoll.linear_recurrence(weight[0], x, axis=0)
        top = pygpucoll.inclusive_scan(x, "logsumexp", axis=0)
    assert (sums.dtype, sums[-1].tolist()) == (torch.bfloat16, [600, 600])
    assert (h.dtype, h[-1].tolist()) == (torch.float32, [2, 2])
    (grad,) = torch.autograd.grad(sums[-1].sum() + top[-1].sum(), weight)
    torch.testing.assert_close(grad, torch.full_like(weight, 601), rtol=2**-7, atol=0)


def test_fake_and_meta_tensors(device):
    ones = torch.ones(4, 3, dtype=torch.int8, device=device)
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True) as mode:
        results = [pygpucoll.reduce(each, axis=0) for each in (mode.from_tensor(ones), ones)]
    results.append(pygpucoll.reduce(ones.to("meta"), axis=0))
    assert [(each.shape, each.dtype) for each in results] == [((3,), torch.int64)] * 3


@pytest.mark.real_gpu
def test_a_training_step_in_a_cuda_graph():
    x, gate, offsets = data(300, 9, "cuda")

    def step():
        h = pygpucoll.linear_recurrence(gate.sigmoid(), x, axis=0, offsets=offsets, check=False)
        best = pygpucoll.segmented_reduce(h, "max", offsets=offsets, check=False, initial=0.5)
        return torch.autograd.grad(best.sum() + pygpucoll.inclusive_sum(h)[77], (x, gate))

    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    with torch.cuda.graph(graph, stream=side):
        grads = step()
    x.detach().neg_()
    graph.replay()
    assert all(map(torch.equal, grads, step()))


def compose(earlier, later):
    (a1, b1), (a2, b2) = earlier, later
    return a1 * a2, a2 * b1 + b2


AFFINE = pygpucoll.Operator(compose, identity=(1.0, 0.0))


def test_a_users_operator_is_compiled_and_batched(device):
    def scan(x, start):
        return pygpucoll.inclusive_scan((0.5, x), AFFINE, initial=(1.0, start))

    x, starts = torch.tensor([4.0, 0, 1], device=device), torch.tensor([0.0, 8], device=device)
    gain, h = compiled(scan)(x, starts[0])
    assert (gain.tolist(), h.tolist()) == ([0.5, 0.25, 0.125], [4, 2, 2])
    assert torch.vmap(scan, (None, 0))(x, starts)[1].tolist() == [[4, 2, 2], [8, 4, 3]]


def test_a_users_operator_has_no_gradient():
    def last(x):
        return pygpucoll.reduce((0.5, x), AFFINE)[1]

    ones = torch.ones(3)
    with pytest.raises(TypeError, match="Operator has no gradient"):
        last(ones.clone().requires_grad_())
    for transform in (torch.func.grad, torch.func.jacfwd):
        with pytest.raises(TypeError, match="Operator has no gradient"):
            transform(last)(ones)
