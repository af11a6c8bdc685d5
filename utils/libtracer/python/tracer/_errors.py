"""One class for each enum tracer_error_kind."""


class Error(Exception):
    """What every failure to read a trace is."""


class InvalidError(Error, ValueError):
    """An option is wrong, such as a malformed pattern or a backward range."""


class NoTraceError(Error):
    """The path is missing, or is something else."""


class DeniedError(Error):
    """The trace may not be read."""


class DamagedError(Error):
    """The trace is beyond reading, or is damaged at all and was opened as strict."""


class TooNewError(Error):
    """The trace is of a later tracer."""


class NoCallsError(Error):
    """The trace's mode keeps only sums or first calls."""


class NoTimesError(Error):
    """The selection needs times, and the trace has none of that kind."""


class TraceWarning(UserWarning):
    """The trace has a gap or damage, or a pattern matches nothing."""


BY_KIND = dict(enumerate([InvalidError, NoTraceError, DeniedError, DamagedError, TooNewError, NoCallsError, NoTimesError], 1))
