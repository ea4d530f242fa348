"""datetime64 and timedelta64, which the extension sees as counts of their unit: ticks.

NaT is the least tick, and has to act as NaN. Nothing here looks at the values of a Dask array.
"""

import datetime
from typing import Any

import numpy as np

from pygpucoll import _core
from pygpucoll._columns.call import Call, is_lazy, overlaid
from pygpucoll._columns.column import Column, as_times, in_unit
from pygpucoll._columns.nulls import POSITIONAL, count_or_locate

_NAT, _LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_DATE_OPERATORS = ("min", "max", *POSITIONAL, "first", "last", "count")
_OPERATORS = {"M": _DATE_OPERATORS, "m": (*_DATE_OPERATORS, "sum", "mean")}


def _ticks(times: Any) -> Any:
    if is_lazy(times):
        return times.astype(np.int64)
    return times.view(np.dtype(np.int64).newbyteorder(times.dtype.byteorder))


def _in_unit(times: Any, dtype: np.dtype[Any], name: str) -> Any:
    if times.dtype.newbyteorder("=") == dtype:
        return times
    if is_lazy(times):
        return times.map_blocks(in_unit, dtype, name, meta=np.empty((0,) * times.ndim, dtype))
    return in_unit(times, dtype, name)


def _nats(ticks: Any) -> Any:
    """None if there are known to be none."""
    nats = ticks == _NAT
    return nats if is_lazy(nats) or nats.any() else None


def _result_type(call: Call, given: np.dtype[Any]) -> np.dtype[Any]:
    dtype, out = call.arguments["dtype"], call.arguments["out"]
    if out is not None:
        if np.ma.isMaskedArray(out) or not isinstance(out, np.ndarray):
            raise TypeError(f"out must be a plain NumPy array of times, not {type(out).__name__}")
        if out.dtype.kind != given.kind:
            raise TypeError(f"out has the type {out.dtype}, which cannot hold {given}")
    chosen = np.dtype(dtype if dtype is not None else given if out is None else out.dtype)
    if chosen.kind != given.kind:
        raise TypeError(f"dtype is {chosen}, but {call.op!r} of {given} gives times of that kind")
    has_unit = np.datetime_data(chosen)[0] != "generic"
    return (chosen if has_unit else given).newbyteorder("=")


def _plain_time(time: Any) -> Any:
    """NumPy would drop the nanoseconds of pandas' times, and warns of a zone."""
    if time is None or (time == time) is not True:
        return time if isinstance(time, np.generic) else "NaT"
    if hasattr(time, "to_numpy"):
        return time.to_numpy()
    if isinstance(time, datetime.datetime) and time.utcoffset() is not None:
        return time.astimezone(datetime.UTC).replace(tzinfo=None)
    return time


def _read_times(objects: Any, dtype: np.dtype[Any]) -> Any:
    """In their own unit. "NaT" has none, which NumPy deprecates, so it is not given those."""
    times = [_plain_time(time) for time in objects.ravel().tolist()]
    places = [i for i, time in enumerate(times) if not (isinstance(time, str) and time == "NaT")]
    known = np.array([times[i] for i in places], f"{dtype.kind}8" if places else dtype)
    read = np.full(objects.shape, _NAT).view(known.dtype)
    read.flat[places] = known
    return read


def _initial_ticks(initial: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(initial, Column):
        initial = as_times(initial) if initial.values.dtype.kind in "mM" else initial.values * 1.0
    if not is_lazy(initial):
        initial = np.asarray(initial)
        try:
            if initial.dtype.kind in "OU":
                initial = _read_times(initial, dtype)
            elif initial.dtype.kind in "iu" and dtype.kind == "m":
                initial = initial.astype(dtype)
        except (TypeError, ValueError) as error:
            raise TypeError(f"initial cannot be read as {dtype}: {error}") from error
    if initial.dtype.kind != dtype.kind:
        raise TypeError(f"initial has the type {initial.dtype}, but the result is {dtype}")
    cast = _in_unit(initial, dtype, "initial")
    if not is_lazy(cast) and not np.array_equal(cast, initial, equal_nan=True):
        raise ValueError(f"initial is more precise than {dtype}: pass dtype='{initial.dtype}'")
    return _ticks(cast)


def _mean(call: Call, ticks: Any) -> Any:
    """Exact, and rounded towards zero as in NumPy, even where the sum wraps around."""
    rough = call.run(a=ticks)
    total, count = call.run_beside(ticks, "sum"), call.run_beside(ticks, "count")
    bound = np.nextafter(2.0**63, 0)
    guess = np.where(count == 0, 0, np.clip(rough, -bound, bound)).astype(np.int64)
    # What the guess leaves over is small, so it comes out right from products that wrap.
    left, divisor = np.subtract(total, np.multiply(guess, count)), np.maximum(count, 1)
    floor = np.add(guess, left // divisor)
    mean = np.where(count == 0, _NAT, np.add(floor, (floor < 0) & (left % divisor != 0)))
    return mean if is_lazy(mean) else mean[()]


def _run_on_ticks(call: Call, ticks: Any) -> Any:
    op, initial = call.op, call.arguments["initial"]
    if op in ("first", "last"):
        nats = _nats(ticks) if call.skips_nan else None
        call = call if nats is None else call.only_where(~nats)
        return call.run(a=ticks, initial=_NAT if initial is None else initial)
    if op == "max" and call.skips_nan:
        return call.run(a=ticks)
    # The places whose result is NaT are found first, because `out` may be the input.
    nats, lost = ticks == _NAT, None
    has_nats = is_lazy(nats) or nats.any()
    starts_lost = None if initial is None or op == "mean" else initial == _NAT
    if op == "min":
        lost = ~call.run_beside(~nats, "or", None if starts_lost is None else ~starts_lost)
    elif not call.skips_nan and (has_nats or starts_lost is not None):
        lost = call.run_beside(nats, "or", starts_lost)
    if call.skips_nan and has_nats:
        call = call.only_where(~nats)
    if call.skips_nan and starts_lost is not None:
        call = call.changed(initial=np.where(starts_lost, _LATEST if op == "min" else 0, initial))
    result = _mean(call, ticks) if op == "mean" else call.run(a=ticks)
    return result if lost is None else overlaid(result, _NAT, lost)


def _copy_into(out: Any, result: Any) -> Any:
    if is_lazy(result):
        raise TypeError("out is not supported with Dask arrays: assign the lazy result")
    if out.shape != result.shape:
        raise ValueError(f"out has the shape {out.shape}, but the result has {result.shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    out[...] = in_unit(np.asarray(result), out.dtype, "the result")
    return out


def run(call: Call, times: Any) -> Any:
    allowed = _OPERATORS[times.dtype.kind]
    if call.op not in allowed:
        _core.describe_operator(call.arguments["op"])  # raises if there is no such operator
        raise TypeError(
            f"{call.arguments['op']!r} is not supported for the type {times.dtype}, "
            f"which takes {', '.join(allowed)}"
        )
    if call.op == "count" or call.op in POSITIONAL:
        ticks = _ticks(times)
        return count_or_locate(call, ticks, _nats(ticks))
    dtype = _result_type(call, times.dtype)
    initial, out = call.arguments["initial"], call.arguments["out"]
    writes_out = out is not None and out.dtype.newbyteorder("=") == dtype and call.op != "mean"
    on_ticks = call.changed(
        initial=None if initial is None else _initial_ticks(initial, dtype),
        dtype=None,
        out=_ticks(out) if writes_out else None,
    )
    result = _run_on_ticks(on_ticks, _ticks(_in_unit(times, dtype, "a")))
    if writes_out:
        return out
    result = result.astype(dtype) if is_lazy(result) else result.view(dtype)
    return result if out is None else _copy_into(out, result)
