"""JAX arrays that have values. Tracers take a detour to the other files here.

JAX shows no stream that we could join, and takes an array that it allocated to be complete. So a
call waits for its inputs, works on the calling thread's own stream, and waits for its result.
"""

import contextlib
import functools
from typing import Any

import jax
import numpy as np

from pygpucoll._detour import Detour
from pygpucoll._library import PER_THREAD_STREAM, Axes, Library, Loan, Source, export


@functools.lru_cache(maxsize=256)
def _allocator(device: Any, committed: bool, shape: tuple[int, ...], dtype: str) -> Any:
    # Every run of an executable gets memory of its own. One that is compiled ahead of time also
    # gives a real array, not a tracer, while some function is being traced.
    placing = {"out_shardings": jax.sharding.SingleDeviceSharding(device)} if committed else {}
    with contextlib.ExitStack() as contexts:
        contexts.enter_context(jax.default_device(device))
        # A mesh would spread the result. JAX has set_mesh from 0.7.
        if hasattr(jax, "set_mesh") and not jax.sharding.get_abstract_mesh().empty:
            contexts.enter_context(jax.core.eval_context())  # a trace may not change the mesh
            contexts.enter_context(jax.set_mesh(None))
        return jax.jit(lambda: jax.numpy.empty(shape, dtype), **placing).lower().compile()


def refuse_narrowing(dtype: str) -> None:
    narrowed = jax.dtypes.canonicalize_dtype(dtype)
    if narrowed != dtype:
        raise TypeError(
            f"the result is {dtype}, but JAX's 64-bit types are off: pass dtype='{narrowed}', "
            "or call jax.config.update('jax_enable_x64', True)"
        )


class Jax(Library):
    def lend(self, array: Any, stream: int | None, to_write: bool) -> Loan:
        if isinstance(array, jax.core.Tracer):
            if jax.__version_info__ < (0, 10):  # whose XLA refuses our handlers
                raise TypeError(
                    f"a call on a tracer needs JAX 0.10 or later, and this is {jax.__version__}: "
                    "upgrade it, or call pygpucoll outside jit, vmap and grad"
                )
            raise Detour("pygpucoll._jax.functions")
        if to_write:
            raise TypeError("a JAX array is immutable: leave out `out`, and use the result")
        if all(device.platform == "cpu" for device in array.devices()):
            return np.asarray(array), None, False
        if len(array.devices()) > 1:
            raise ValueError("a JAX array is on several devices: jax.device_put it on one")
        if array.sharding.memory_kind != "device":
            return np.asarray(array), None, False
        source = export(array.block_until_ready(), None)
        return source, PER_THREAD_STREAM if stream is None else None, False

    def allocate(
        self, like: Any, shape: Axes, order: Axes, dtype: str, stream: int | None
    ) -> tuple[Any, Source]:
        refuse_narrowing(dtype)
        (device,) = like.devices()
        sizes = like.shape if shape is None else shape
        committed = getattr(like, "committed", True)  # early versions of JAX 0.4 do not say
        with jax.disable_jit(False):
            result = _allocator(device, committed, sizes, dtype)()
        # The memory may be in use by JAX's earlier work until the array is ready.
        return result, export(result.block_until_ready(), None)


LIBRARY = Jax()
