"""The limit of 2^48 elements. Broadcasting reaches it, and goes far past it, in no memory."""

import foreign
import libraries
import numpy as np
import pytest
from routes import run_python

import pygpucoll
from pygpucoll import _core

REFUSAL = r"too large: the limit is 2\*\*48 elements"

CAPPED = """
    import re, resource, sys, time
    import numpy as np
    import pygpucoll
    from pygpucoll import inclusive_sum, linear_recurrence, reduce, segmented_reduce, segmented_scan

    pages = int(open("/proc/self/statm").read().split()[0])
    cap = pages * resource.getpagesize() + (256 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

    def many(value, *shape):
        return np.broadcast_to(np.int8(value) if isinstance(value, int) else value, shape)

    def refused(cause, function, *arguments, **options):
        start = time.process_time()
        try:
            function(*arguments, **options)
        except ValueError as error:
            assert re.search(cause, str(error)), error
        else:
            raise AssertionError(f"{function.__name__} took {list(options)}")
        assert time.process_time() - start < 1
"""


@pytest.mark.large
def test_past_the_limit_every_argument_is_refused_at_once():
    script = """
    limit = sys.argv[1]
    for n in (2**48 + 1, 2**58, 2**60):
        for function in (reduce, inclusive_sum):
            refused(f"a is {limit}", function, many(1, n))
            refused(f"a is {limit}", function, many(1, 0, n), axis=0)
        refused(f"initial is {limit}", reduce, [1], initial=many(1, n))
        refused(f"decay is {limit}", linear_recurrence, many(1, n), 1.0)
        for function in (segmented_reduce, segmented_scan):
            for form in ("offsets", "lengths", "flags", "keys"):
                refused(f"{form} is {limit}", function, [], **{form: many(0, n)})
            refused(f"keys is {limit}", function, [], keys=many("a", n))
    refused(f"x is {limit}", linear_recurrence, many(1, 2**30, 1), many(1.0, 2**30), axis=0)
    refused(f"result is {limit}", segmented_reduce, many(1, 0, 2**40), lengths=many(0, 2**10))
    refused(f"result is {limit}", inclusive_sum, many(1, 2**48), include_initial=True)
    print("refused")
    """
    assert run_python(CAPPED + script, REFUSAL, timeout=60) == "refused\n"


@pytest.mark.large
def test_at_the_limit_bad_segments_are_not_read_to_their_end():
    script = """
    refused(r"offsets\\[0\\]", segmented_scan, [1], offsets=many(1, 2**48))
    refused(r"lengths\\[3\\]", segmented_scan, [1, 2, 3], lengths=many(1, 2**48))
    refused("keys has 281474976710656 values", segmented_scan, [1], keys=many("a", 2**48))
    print(reduce(many(1, 0, 2**48), axis=1).shape)
    """
    assert run_python(CAPPED + script, timeout=60, PYGPUCOLL_NUM_THREADS="2") == "(0,)\n"


@pytest.mark.gpu
@pytest.mark.parametrize("n", [2**48 + 1, 2**60])
def test_a_cuda_array_past_the_limit(n):
    a = foreign.Interface(np.ones(1, np.int8), shape=(n,), strides=(0,))
    with pytest.raises(ValueError, match=REFUSAL):
        pygpucoll.reduce(a, out=foreign.Interface(np.int64(0)))


@pytest.mark.real_gpu
def test_a_cupy_array_past_the_limit(request):
    cupy = libraries.load("cupy", request.config).module
    with pytest.raises(ValueError, match=REFUSAL):
        pygpucoll.reduce(cupy.broadcast_to(cupy.ones(1, "int8"), (2**60,)))


@pytest.mark.gpu
def test_a_broadcast_array_of_too_many_tiles_for_a_gpu():
    a = foreign.Interface(np.ones(1, np.complex128), shape=(2**48,), strides=(0,))
    with pytest.raises(ValueError, match="too large for this call on a GPU"):
        pygpucoll.segmented_reduce(a, lengths=[2**48], out=foreign.Interface(np.zeros(1, complex)))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(2**48,), (2**46, 3), (3, 2**46), (2**24, 2**24)], ids=str)
def test_the_sum_of_a_broadcast_array_at_the_limit_is_planned(shape):
    a = np.broadcast_to(np.float32(1), shape)
    keys = _core.list_kernels(lambda: pygpucoll.reduce(a, axis=int(np.argmax(shape))))
    assert keys[0].startswith("reduce sum F32")


@pytest.mark.real_gpu
def test_the_sum_of_a_long_broadcast_array(request):
    cupy = libraries.load("cupy", request.config).module
    assert int(pygpucoll.reduce(cupy.broadcast_to(cupy.ones(1, "int8"), (2**38 + 5,)))) == 2**38 + 5
