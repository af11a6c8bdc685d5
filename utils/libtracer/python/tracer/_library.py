"""tracer.h, for ctypes."""

import ctypes
from ctypes import (POINTER, Structure, Union, c_bool, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint32,
                    c_uint64, c_void_p)
from pathlib import Path
from typing import Any

SONAME = "libtracer.so.0"
# Those of struct tracer_batch, with their types as the array module names them.
COLUMNS = {"id": "q", "parent": "q", "start_ns": "q", "total_ns": "q", "self_ns": "q",
           "function": "I", "thread": "I", "depth": "I", "began": "B", "ended": "B"}


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Error(Structure):
    _fields_ = _fields((c_int, "kind system_error"), (c_char_p, "message"))


class Options(Structure):
    _fields_ = _fields((c_size_t, "size"), (c_char_p, "symbol_directory"), (c_int, "demangling"), (c_bool, "is_strict"))


class Trace(Structure):
    _fields_ = _fields((c_int64, "start_ns end_ns"), (c_uint32, "function_count thread_count"),
                       (c_bool, "has_times has_own_times"))


class Function(Structure):
    _fields_ = _fields((c_char_p, "name symbol module source_file"), (c_uint64, "address"),
                       (c_uint32, "size source_line"), (c_bool, "is_library_call"))


class Thread(Structure):
    _fields_ = _fields((c_char_p, "name program"), (c_int32, "tid pid parent_pid"))


class Selection(Structure):
    _fields_ = _fields((c_size_t, "size"), (c_char_p, "filter notrace caller hide location trigger"),
                       (POINTER(c_int32), "tids"), (c_size_t, "tid_count"), (c_uint64, "from_ns to_ns min_ns"),
                       (c_uint32, "depth min_size"),
                       (c_bool, "is_glob no_library_calls no_schedule no_preemption starts_off in_one_batch own_times"))


class Batch(Structure):
    _fields_ = _fields((c_size_t, "count"), (c_void_p, " ".join(COLUMNS)), (c_bool, "has_values"))


class _Number(Union):
    _fields_ = _fields((c_int64, "as_signed"), (c_uint64, "as_unsigned"), (c_double, "as_float"))


class Value(Structure):
    _anonymous_ = ["number"]
    _fields_ = _fields((c_void_p, "next fields"), (c_char_p, "name"), (c_void_p, "text"), (c_size_t, "length"),
                       (c_char_p, "error"), (_Number, "number"), (c_int, "type"), (c_bool, "is_cut"))


def _load() -> ctypes.CDLL:
    """The library of this module's own installation, or else the system's."""
    own = Path(__file__).resolve().parent.parent.parent.parent / SONAME
    library = ctypes.CDLL(str(own) if own.exists() else SONAME)
    prototypes: dict[str, list[Any]] = {
        "error_free": [None, c_void_p],
        "open": [POINTER(Error), c_char_p, c_void_p, c_void_p],
        "close": [None, c_void_p],
        "take_warning": [c_char_p, c_void_p],
        "info": [c_char_p, c_void_p, c_char_p],
        "function": [POINTER(Function), c_void_p, c_uint32],
        "thread": [POINTER(Thread), c_void_p, c_uint32],
        "select": [POINTER(Error), c_void_p, c_void_p, c_void_p],
        "calls_free": [None, c_void_p],
        "next": [POINTER(Error), c_void_p, c_void_p],
        "batch_free": [None, c_void_p],
        "values": [None, c_void_p, c_size_t, c_void_p, c_void_p],
    }
    for name, (result, *arguments) in prototypes.items():
        function = getattr(library, f"tracer_{name}")
        function.restype, function.argtypes = result, arguments
    return library


lib = _load()


def decode(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")
