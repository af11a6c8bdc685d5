"""Opening a trace, and selecting its calls."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import sys
import threading
import traceback
import warnings
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from . import _library as c
from ._errors import BY_KIND, Error, InvalidError, TraceWarning
from ._rows import Call, Columns, Function, Thread

Patterns = str | Iterable[str] | None
_DEMANGLINGS = ("simple", "full", "no")


def _check(failure: Any) -> None:
    if failure:
        error = BY_KIND.get(failure.contents.kind, Error)(c.decode(failure.contents.message))
        c.lib.tracer_error_free(failure)
        raise error


def _text(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InvalidError(f"{text!r} holds a NUL; leave it out")
    return encoded


def _patterns(name: str, patterns: Patterns) -> bytes | None:
    text = patterns if patterns is None or isinstance(patterns, str) else ";".join(patterns)
    if text:
        return _text(text)
    # An empty list of things to leave out is plain. One of things to keep could mean none or all.
    if text is None or name in ("notrace", "hide", "trigger"):
        return None
    raise InvalidError(f"{name} is empty; give a pattern, or None for all")


def _number(name: str, number: float, bits: int) -> int:
    """ctypes would wrap it around. 1e6 is as good as 1_000_000."""
    if not 0 <= number < 1 << bits or number != int(number):
        raise InvalidError(f"{name} is {number}; give a whole number from 0 to {(1 << bits) - 1}")
    return int(number)


def _level_of_user() -> int:
    """The stack level of the code that is using this package."""
    is_ours = (frame.f_globals.get("__package__") == __package__ for frame, _ in traceback.walk_stack(sys._getframe()))
    return sum(itertools.takewhile(bool, is_ours))


class _Handle:
    """The library's trace. It takes one thread at a time, and ctypes lets others run during a call."""

    def __init__(self, address: ctypes.c_void_p) -> None:
        self.address = address
        self.lock = threading.RLock()
        weakref.finalize(self, c.lib.tracer_close, address).atexit = False

    def run(self, function: Any, *arguments: Any) -> None:
        with self.lock:
            _check(function(*arguments))

    def warn(self) -> None:
        with self.lock:
            messages: list[bytes] = list(iter(functools.partial(c.lib.tracer_take_warning, self.address), None))
        for message in messages:
            warnings.warn(c.decode(message), TraceWarning, stacklevel=_level_of_user())


class Trace:
    """A tracer.data or uftrace.data directory. Its files are closed when nothing refers to it any more.

    `symbols` is a directory with unstripped copies of files that were traced stripped. With `strict`,
    damage raises DamagedError; otherwise it is a warning, and the rest is still read.
    """

    def __init__(self, path: str | os.PathLike[str] = "tracer.data", *, demangle: Literal["simple", "full", "no"] = "simple",
                 symbols: str | os.PathLike[str] | None = None, strict: bool = False) -> None:
        if demangle not in _DEMANGLINGS:
            raise InvalidError(f"demangle is {demangle!r}; choose one of {', '.join(_DEMANGLINGS)}")
        options = c.Options(ctypes.sizeof(c.Options), None if symbols is None else _text(symbols),
                            _DEMANGLINGS.index(demangle), strict)
        address = ctypes.c_void_p()
        _check(c.lib.tracer_open(_text(path), ctypes.byref(options), ctypes.byref(address)))
        self._handle = _Handle(address)
        self._fields = ctypes.cast(address, ctypes.POINTER(c.Trace)).contents
        self.start_ns: int = self._fields.start_ns
        self.end_ns: int = self._fields.end_ns
        self.has_times: bool = self._fields.has_times
        self.has_own_times: bool = self._fields.has_own_times
        self._path = os.fspath(path)
        self._handle.warn()

    def __repr__(self) -> str:
        return f"<tracer.Trace {self._path!r}: {self._fields.function_count} functions, {self._fields.thread_count} threads>"

    def _items(self, function: Any, count: int) -> list[Any]:
        with self._handle.lock:
            return [function(self._handle.address, index).contents for index in range(count)]

    @functools.cached_property
    def functions(self) -> tuple[Function, ...]:
        return tuple(Function(c.decode(f.name), c.decode(f.symbol), c.decode(f.module),
                              f.source_file and c.decode(f.source_file), f.source_line, f.address, f.size, f.is_library_call)
                     for f in self._items(c.lib.tracer_function, self._fields.function_count))

    @functools.cached_property
    def threads(self) -> tuple[Thread, ...]:
        return tuple(Thread(t.tid, t.pid, t.parent_pid, c.decode(t.name), c.decode(t.program))
                     for t in self._items(c.lib.tracer_thread, self._fields.thread_count))

    def info(self, key: str) -> str | None:
        """A line of `tracer info`, such as "cmdline" or "exit status"."""
        with self._handle.lock:
            value = c.lib.tracer_info(self._handle.address, _text(key))
        return None if value is None else c.decode(value)

    def select(self, *, filter: Patterns = None, notrace: Patterns = None, caller: Patterns = None, hide: Patterns = None,
               location: Patterns = None, trigger: Patterns = None, tids: Iterable[int] | None = None, from_ns: int = 0,
               to_ns: int = 0, min_ns: float = 0, depth: int = 0, min_size: int = 0, glob: bool = False,
               library_calls: bool = True, schedule: bool = True, preemption: bool = True,
               starts_off: bool = False) -> Selection:
        """The calls that -F, -N, -C, -H, -L, -T, --tid, -r, -t, -D, -Z and --match glob would select.

        The last four stand for --no-libcall, --no-sched, --no-sched-preempt and --trace=off.
        0 sets no limit. `from_ns` and `to_ns` are timestamps, such as `trace.start_ns + 1_000_000`.
        """
        threads = [_number("a tid", tid, 31) for tid in (() if tids is None else tids)]
        if tids is not None and not threads:
            raise InvalidError("tids is empty; name a thread, or give None for all")
        patterns = {"filter": filter, "notrace": notrace, "caller": caller, "hide": hide, "location": location,
                    "trigger": trigger}
        return Selection(self, c.Selection(
            ctypes.sizeof(c.Selection), *itertools.starmap(_patterns, patterns.items()),
            (ctypes.c_int32 * len(threads))(*threads), len(threads), _number("from_ns", from_ns, 64),
            _number("to_ns", to_ns, 64), _number("min_ns", min_ns, 64), _number("depth", depth, 32),
            _number("min_size", min_size, 32), glob, not library_calls, not schedule, not preemption, starts_off))


class Selection:
    """Some of a trace's calls. It may be read any number of times, and each time reads the trace."""

    def __init__(self, trace: Trace, chosen: c.Selection) -> None:
        self._trace, self._chosen = trace, chosen

    def __iter__(self) -> Iterator[Call]:
        """The calls, thread by thread, in the order in which they ended."""
        return itertools.chain.from_iterable(map(Columns.calls, self.batches()))

    def batches(self) -> Iterator[Columns]:
        """The same, some thousands at a time, for a trace that is too long for columns()."""
        return self._read(in_one_batch=False)

    def columns(self, *, own_times: bool = False) -> Columns:
        """All the calls, thread by thread in the order in which they began, so that a call's id is its row.

        With `own_times` they have the program's own CPU time, as in `tracer report`, and not the clock's.
        Then there are no values, `start_ns` is no timestamp, and code with no hooks has SAMPLED rows.
        """
        batches = list(self._read(in_one_batch=True, own_times=own_times))
        return batches[0] if batches else Columns(None, self._trace.functions, self._trace.threads)

    def _read(self, in_one_batch: bool, own_times: bool = False) -> Iterator[Columns]:
        handle = self._trace._handle
        chosen = c.Selection.from_buffer_copy(self._chosen)
        chosen.in_one_batch, chosen.own_times = in_one_batch, own_times
        calls, batch = ctypes.c_void_p(), ctypes.c_void_p()
        handle.run(c.lib.tracer_select, handle.address, ctypes.byref(chosen), ctypes.byref(calls))
        try:
            while True:
                handle.run(c.lib.tracer_next, calls, ctypes.byref(batch))
                columns = Columns(batch.value, self._trace.functions, self._trace.threads)
                handle.warn()
                if not columns.count:
                    return
                yield columns
        finally:
            handle.run(c.lib.tracer_calls_free, calls)
