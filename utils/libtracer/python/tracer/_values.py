"""Arguments and results. Each is the plainest Python type that holds it."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass

from . import _library as c

SIGNED, UNSIGNED, FLOAT, CHAR, STRING, POINTER, ENUM, STRUCT = range(8)


class CutString(str):
    """The start of a string that was longer than was recorded."""


class Enum(int):
    """`name` is that of the enumerator, or of its flags as "A|B"."""

    name: str | None = None


class Pointer(int):
    """An address, with the symbol there and what it points at, if those were recorded.

    A string that was null or unreadable is one too.
    """

    symbol: str | None = None
    target: Struct | None = None

    def __repr__(self) -> str:
        return hex(self)


@dataclass(frozen=True)
class Struct:
    """`fields` has members by name, and an array's elements by index. `is_cut` says that there were more."""

    type: str
    fields: dict[str | int, Value]
    is_cut: bool

    def __getitem__(self, field: str | int) -> Value:
        return self.fields[field]


Value = int | float | str | Struct


def chain(address: int | None) -> Iterator[c.Value]:
    while address:
        value = c.Value.from_address(address)
        yield value
        address = value.next


def _struct(value: c.Value, type_name: str) -> Struct:
    fields = {c.decode(field.name) or index: convert(field) for index, field in enumerate(chain(value.fields))}
    return Struct(type_name, fields, value.is_cut)


def convert(value: c.Value) -> Value:
    kind = value.type
    if kind == SIGNED:
        return int(value.as_signed)
    if kind == FLOAT:
        return float(value.as_float)
    text = c.decode(ctypes.string_at(value.text, value.length)) if value.text else ""
    if kind in (CHAR, STRING):
        return CutString(text) if value.is_cut else text
    if kind == POINTER:
        pointer = Pointer(value.as_unsigned)
        pointer.symbol = text or None
        pointer.target = _struct(value, "") if value.fields else None
        return pointer
    if kind == ENUM:
        enum = Enum(value.as_signed)
        enum.name = text or None
        return enum
    return _struct(value, text) if kind == STRUCT else int(value.as_unsigned)
