"""Reads the function calls that tracer or uftrace recorded.

    import tracer

    trace = tracer.Trace("tracer.data")
    for call in trace.select(filter="parse", min_ns=1_000_000):
        print(call.name, call.args, call.total_ns)
    frame = trace.select().columns().to_pandas()

Times are nanoseconds, and timestamps are those of time.monotonic_ns(). Text that is not UTF-8 is
decoded as file names are. What a trace lacks is told through the warnings module.
"""

from ._errors import (DamagedError, DeniedError, Error, InvalidError, NoCallsError, NoTimesError, NoTraceError,
                      TooNewError, TraceWarning)
from ._rows import Began, Call, Columns, Ended, Function, Thread
from ._trace import Selection, Trace
from ._values import CutString, Enum, Pointer, Struct, Value

__all__ = [
    "Began", "Call", "Columns", "CutString", "DamagedError", "DeniedError", "Ended", "Enum", "Error", "Function",
    "InvalidError", "NoCallsError", "NoTimesError", "NoTraceError", "Pointer", "Selection", "Struct", "Thread",
    "TooNewError", "Trace", "TraceWarning", "Value",
]
