"""Calls, one by one and as columns."""

from __future__ import annotations

import array
import ctypes
import enum
import importlib
import itertools
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from . import _library as c
from ._values import Value, chain, convert


class Function(NamedTuple):
    """Two may have one name. Time off the CPU is a call of one named "linux:schedule"."""

    name: str
    symbol: str
    module: str
    source_file: str | None
    source_line: int
    address: int
    size: int
    is_library_call: bool


class Thread(NamedTuple):
    """A thread within one program: after exec, the same tid goes on as another."""

    tid: int
    pid: int
    parent_pid: int
    name: str
    program: str


class Began(enum.IntEnum):
    """RESUMED and INHERITED continue a call that has another row, so leave them out of a count."""

    CALLED = 0
    EARLIER = 1  # it was running when the time range began, or tracing was switched on
    RESUMED = 2  # a fiber's call runs again
    INHERITED = 3  # a forked child starts inside its parent's call


class Ended(enum.IntEnum):
    RETURNED = 0
    ESTIMATED = 1  # its return was not seen, so the time is that of a later event
    UNWOUND = 2  # by an exception, cancellation or longjmp
    UNFINISHED = 3  # it was running when its thread or the time range ended
    SUSPENDED = 4  # its fiber was left, or tracing was switched off
    SAMPLED = 5  # no call but a timer's sample, which begins as RESUMED


class Call(NamedTuple):
    """`parent` is the id of the nearest selected caller, or -1. `errno` is a name, such as "ENOENT".

    `outputs` are the arguments that -R read at the return, after its first value.
    """

    id: int
    parent: int
    start_ns: int
    total_ns: int
    self_ns: int
    function: Function
    thread: Thread
    depth: int
    began: Began
    ended: Ended
    args: tuple[Value, ...]
    result: Value | None
    errno: str | None
    outputs: tuple[Value, ...]

    @property
    def name(self) -> str:
        return self.function.name


_PIECE = 1 << 15
_Values = tuple[tuple[Value, ...], Value | None, str | None, tuple[Value, ...]]


class _Batch:
    """Owns the library's memory, which lasts while any view of a column does."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.rows = c.Batch.from_address(address)
        self.lock = threading.Lock()
        weakref.finalize(self, c.lib.tracer_batch_free, address).atexit = False

    def column(self, name: str, code: str) -> memoryview:
        size = self.rows.count * array.array(code).itemsize
        memory: Any = (ctypes.c_char * size).from_address(getattr(self.rows, name))
        memory.owner = self
        view: Any = memoryview(memory).cast("B")
        column: memoryview = view.cast(code)
        return column

    def values(self, row: int) -> _Values:
        arguments, result = ctypes.c_void_p(), ctypes.c_void_p()
        with self.lock:
            c.lib.tracer_values(self.address, row, ctypes.byref(arguments), ctypes.byref(result))
            args = tuple(map(convert, chain(arguments.value))) if arguments else ()
            if not result:
                return args, None, None, ()
            value, *outputs = chain(result.value)
            return args, convert(value), value.error and c.decode(value.error), tuple(map(convert, outputs))


def _look_up(table: Any, indexes: Any) -> Any:
    """table[indexes] a piece at a time, since NumPy first makes a wide copy of the indexes."""
    numpy = importlib.import_module("numpy")
    table = numpy.asarray(table)
    found = numpy.empty(len(indexes), table.dtype)
    for start in range(0, len(indexes), _PIECE):
        table.take(indexes[start:start + _PIECE], out=found[start:start + _PIECE], mode="wrap")
    return found


class Columns(Mapping[str, memoryview]):
    """Calls by column: the numbers of a Call, with `function` and `thread` as indexes.

    The columns are the library's own memory, and stay valid for as long as they are used.
    """

    def __init__(self, address: int | None, functions: Sequence[Function], threads: Sequence[Thread]) -> None:
        self.functions, self.threads = functions, threads
        self._batch = _Batch(address) if address else None
        self._columns = {name: self._batch.column(name, code) if self._batch else memoryview(array.array(code))
                         for name, code in c.COLUMNS.items()}
        self.count = len(self["id"])

    def __getitem__(self, name: str) -> memoryview:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        """Of the mapping, so the number of columns. `count` is that of calls."""
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<tracer.Columns of {self.count} calls: {', '.join(self)}>"

    def to_numpy(self) -> dict[str, Any]:
        """An ndarray for each column, with no copy."""
        numpy = importlib.import_module("numpy")
        return {name: numpy.frombuffer(column, column.format) for name, column in self.items()}

    def to_pandas(self) -> Any:
        """A DataFrame of the columns, with no copy, and with each call's `name` and `tid` added."""
        pandas = importlib.import_module("pandas")
        columns = self.to_numpy()
        names = pandas.Categorical([function.name for function in self.functions])
        columns["name"] = pandas.Categorical.from_codes(_look_up(names.codes, columns["function"]), dtype=names.dtype)
        columns["tid"] = _look_up(array.array("i", [thread.tid for thread in self.threads]), columns["thread"])
        return pandas.DataFrame(columns, copy=False)

    def call(self, row: int) -> Call:
        """One row as an object, with its values."""
        row = range(self.count)[row]
        return next(self._calls(range(row, row + 1)))

    def calls(self) -> Iterator[Call]:
        return self._calls(range(self.count))

    def _calls(self, rows: range) -> Iterator[Call]:
        tables: dict[str, Sequence[Any]] = {"function": self.functions, "thread": self.threads,
                                            "began": tuple(Began), "ended": tuple(Ended)}
        columns: list[Iterable[Any]] = []
        for name, whole in self.items():
            column = whole[rows.start:rows.stop]
            columns.append(map(tables[name].__getitem__, column) if name in tables else column)
        # All within the interpreter's C code, where a loop would take several times as long.
        fields: Iterable[tuple[Any, ...]]
        if self._batch and self._batch.rows.has_values:
            fields = map(tuple.__add__, zip(*columns), map(self._batch.values, rows))
        else:
            fields = zip(*columns, itertools.repeat(()), itertools.repeat(None), itertools.repeat(None), itertools.repeat(()))
        return map(tuple.__new__, itertools.repeat(Call), fields)
