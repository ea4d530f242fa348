from collections.abc import Callable

from pygpucoll._types import Array, Axis, DType, Operator, Stream

CUDA_RUNTIME: int  # its version, as 13000; 0 without CUDA

def reduce(
    a: Array,
    op: Operator = ...,
    axis: Axis | tuple[Axis, ...] | None = ...,
    keepdims: bool = ...,
    initial: Array = ...,
    dtype: DType = ...,
    out: Array = ...,
    ignore_nan: bool = ...,
    device: str | None = ...,
    stream: Stream = ...,
    where: Array = ...,
    ddof: float = ...,
    /,
) -> Array: ...
def inclusive_scan(
    a: Array,
    op: Operator = ...,
    axis: Axis | None = ...,
    reverse: bool = ...,
    include_initial: bool = ...,
    initial: Array = ...,
    dtype: DType = ...,
    out: Array = ...,
    ignore_nan: bool = ...,
    device: str | None = ...,
    stream: Stream = ...,
    where: Array = ...,
    ddof: float = ...,
    /,
) -> Array: ...
def exclusive_scan(
    a: Array,
    op: Operator = ...,
    axis: Axis | None = ...,
    reverse: bool = ...,
    initial: Array = ...,
    dtype: DType = ...,
    out: Array = ...,
    ignore_nan: bool = ...,
    device: str | None = ...,
    stream: Stream = ...,
    where: Array = ...,
    ddof: float = ...,
    /,
) -> Array: ...
def segmented_scan(
    a: Array,
    op: Operator = ...,
    offsets: Array = ...,
    lengths: Array = ...,
    flags: Array = ...,
    keys: Array = ...,
    axis: Axis = ...,
    exclusive: bool = ...,
    reverse: bool = ...,
    check: bool = ...,
    initial: Array = ...,
    dtype: DType = ...,
    out: Array = ...,
    ignore_nan: bool = ...,
    device: str | None = ...,
    stream: Stream = ...,
    where: Array = ...,
    ddof: float = ...,
    groups: Array = ...,
    num_segments: Axis | None = ...,
    /,
) -> Array: ...
def segmented_reduce(
    a: Array,
    op: Operator = ...,
    offsets: Array = ...,
    lengths: Array = ...,
    flags: Array = ...,
    keys: Array = ...,
    axis: Axis = ...,
    check: bool = ...,
    initial: Array = ...,
    dtype: DType = ...,
    out: Array = ...,
    ignore_nan: bool = ...,
    device: str | None = ...,
    stream: Stream = ...,
    where: Array = ...,
    ddof: float = ...,
    groups: Array = ...,
    num_segments: Axis | None = ...,
    /,
) -> Array: ...
def linear_recurrence(
    decay: Array,
    x: Array,
    axis: Axis | None = ...,
    reverse: bool = ...,
    initial: Array = ...,
    dtype: DType = ...,
    out: Array = ...,
    device: str | None = ...,
    stream: Stream = ...,
    ignore_nan: bool = ...,
    offsets: Array = ...,
    lengths: Array = ...,
    flags: Array = ...,
    keys: Array = ...,
    check: bool = ...,
    /,
) -> Array: ...

# Fills the gradients of a recurrence's x, decay and initial from `grad`, that of its result `h`.
# The other arguments are the recurrence's, but `x` is None unless NaN was ignored. Each output has
# the shape of `grad`, except that along the axis `initial_grad` has a value for each segment, and
# the last two may have one value, the sum. Those two may also be None. See csrc/core/gradient.h.
def recurrence_gradient(
    grad: Array,
    decay: Array,
    h: Array,
    x: Array,
    initial: Array,
    axis: int,
    reverse: bool,
    offsets: Array,
    lengths: Array,
    flags: Array,
    keys: Array,
    x_grad: Array,
    decay_grad: Array,
    initial_grad: Array,
    stream: Stream,
    /,
) -> None: ...

# The sum of a * conj(b) over the axes, which it keeps. See ops/products.h.
def sum_products(
    b: Array,
    a: Array,
    axes: tuple[int, ...],
    dtype: DType,
    out: Array,
    device: str | None,
    stream: Stream,
    /,
) -> Array: ...

# The next five serve Dask. A summary is an operator's accumulator for each lane, as an array of
# uint8 with one more dimension. `source` and `dtype` are the types of the whole array and of the
# result, and an `op` of None is the linear recurrence. A chunk's lanes start at index `offset` of
# the whole array's.
def summarize_chunk(
    op: Operator | None,
    source: DType,
    dtype: DType,
    ignore_nan: bool,
    device: str | None,
    axis: tuple[int, ...],
    reverse: bool,
    offset: int,
    a: Array,
    decay: Array = ...,
    where: Array = ...,
    /,
) -> Array: ...
def summarize_groups(
    op: Operator,
    source: DType,
    dtype: DType,
    ignore_nan: bool,
    device: str | None,
    axis: int,
    offset: int,
    groups: Array,
    num_segments: int,
    check: bool,
    a: Array,
    decay: Array,
    where: Array,
    /,
) -> Array: ...

# Combines `initial` and then the summaries along `axis`, into a summary or else the result.
def merge_summaries(
    op: Operator | None,
    source: DType,
    dtype: DType,
    ignore_nan: bool,
    device: str | None,
    axis: int,
    initial: Array,
    gives_summary: bool,
    summaries: Array,
    /,
) -> Array: ...

# `carry` is None, or a summary on the host that takes the place of `initial`.
def scan_chunk(
    op: Operator | None,
    source: DType,
    dtype: DType,
    ignore_nan: bool,
    device: str | None,
    axis: int,
    reverse: bool,
    offset: int,
    exclusive: bool,
    include_initial: bool,
    initial: Array,
    carry: Array,
    out: Array,
    a: Array,
    decay: Array = ...,
    where: Array = ...,
    /,
) -> Array: ...
def scan_chunk_segments(
    op: Operator | None,
    source: DType,
    dtype: DType,
    ignore_nan: bool,
    device: str | None,
    axis: int,
    reverse: bool,
    offset: int,
    exclusive: bool,
    initial: Array,
    flags: Array,
    keys: Array,
    out: Array,
    a: Array,
    decay: Array = ...,
    where: Array = ...,
    /,
) -> Array: ...

# Whether it is commutative, and whether it uses positions.
def describe_operator(op: Operator, /) -> tuple[bool, bool]: ...

# The instruction set, the threads, the CUDA runtime's version and the architectures.
def describe_build() -> tuple[str, int, int, str]: ...

# Raises RuntimeError if there is none.
def count_gpus() -> int: ...

# The name, the major and minor compute capability, the memory, and why it cannot be used.
def describe_gpu(index: int, /) -> tuple[str, int, int, int, str | None]: ...

# The keys of the kernels that the function's calls on NumPy arrays would launch, were those arrays
# on a GPU like an H100. The calls compute nothing, and read only their segments.
def list_kernels(function: Callable[[], object], /) -> list[str]: ...

# Numbers the elements of a NumPy array by their bytes, from 0 in the order in which they are met.
# Gives int32 ids, and the position of each id's first element as the bytes of an int64 array.
def number_keys(keys: Array, /) -> tuple[Array, bytes]: ...

# Sorts columns of keys on a GPU into `memory`, a Source, and gives the number of groups.
def sort_keys(columns: tuple[Array, ...], memory: object, /) -> int: ...

# Lets plain tensors be read and made without a call of `library`, while `is_tracing()` is False and
# each of the switches, a module's globals with a name among them and a value, has that value.
def meet_torch(
    tensor: type,
    library: object,
    empty_like: object,
    increment_version: object,
    is_tracing: object,
    switches: tuple[tuple[dict[str, object], str, object], ...],
    /,
) -> None: ...

# Capsules of the handlers for XLA's CPU and CUDA platforms, and a function to call at exit. They
# call `runner` with their one attribute, the address and shape of each input and of each output,
# and the stream, which is None on the CPU.
def xla_handlers(runner: Callable[..., None], /) -> tuple[object, object, Callable[[], None]]: ...

# For tests. False if the processor lacks it.
def use_instruction_set(name: str, /) -> bool: ...

# For tests. Kernels that are loaded from now on come from the cache or the compiler.
def ignore_prebuilt() -> None: ...
