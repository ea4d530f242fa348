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
    /,
) -> Array: ...

# The instruction set, the threads, the CUDA runtime's version and the architectures.
def describe_build() -> tuple[str, int, int, str]: ...

# Raises RuntimeError if there is none.
def count_gpus() -> int: ...

# The name, the major and minor compute capability, the memory, and why it cannot be used.
def describe_gpu(index: int, /) -> tuple[str, int, int, int, str | None]: ...

# The keys of the kernels that the function's calls on NumPy arrays would launch, were those arrays
# on a GPU like an H100. The calls compute nothing, and read only their segments.
def list_kernels(function: Callable[[], object], /) -> list[str]: ...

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

# For tests. False if the processor lacks it.
def use_instruction_set(name: str, /) -> bool: ...

# For tests. Kernels that are loaded from now on come from the cache or the compiler.
def ignore_prebuilt() -> None: ...
