"""Runs a script's callbacks on what feed.c sends. tracer gives this text to `python3 -c`.

Its arguments are the socket's descriptor, tracer's version, the script and the script's operands.
"""
# ruff: noqa: E402

import sys

# It starts with the current directory, whose files are not to stand in for the standard library's.
sys.path[:] = filter(None, sys.path)

import importlib.machinery
import importlib.util
import json
import os
import signal
import struct
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO

STEP = struct.Struct("=QQQiIII")
ENTRY, EXIT, EVENT, KIND_MASK, HAS_VALUES, HAS_NEW_NAME = 0, 1, 2, 3, 4, 8
failures: dict[str, int] = {}


def show(error: BaseException) -> None:
    """Without the frames that are not the script's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith("<"):
        frames = frames.tb_next
    sys.stdout.flush()
    traceback.print_exception(type(error), error, frames)


def note_failure(callback: str, error: Exception) -> None:
    """Scripts for uftrace count on the run going on, as after a call that has no ctx["args"]."""
    if callback not in failures:
        show(error)
    failures[callback] = failures.get(callback, 0) + 1


def load(path: str) -> dict[str, Any]:
    """As a module, so that code under `if __name__ == "__main__"` does not run."""
    name = os.path.splitext(os.path.basename(path))[0]
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    sys.dont_write_bytecode = True
    loader = importlib.machinery.SourceFileLoader(name, path)
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader, origin=path))
    module.__file__ = path
    sys.modules.setdefault(name, module)
    loader.exec_module(module)
    return vars(module)


def call_once(script: dict[str, Any], callback: str, *arguments: Any) -> None:
    try:
        if callback in script:
            script[callback](*arguments)
    except Exception as error:
        note_failure(callback, error)


def take_steps(feed: BinaryIO, titles: list[str], callbacks: list[Callable[[dict[str, Any]], None]]) -> bool:
    """False if the feed breaks off."""
    names: list[str] = []
    while (line := feed.readline()).endswith(b"\n"):
        texts = json.loads(line)
        size = texts.pop() * STEP.size
        if not size:
            return True
        if len(steps := feed.read(size)) < size:
            break
        next_text = iter(texts).__next__
        for time, address, duration, tid, depth, name, kind in STEP.iter_unpack(steps):
            if kind & HAS_NEW_NAME:
                names.append(next_text())
            context = {"tid": tid, "depth": depth, "timestamp": time, "address": address, "name": names[name]}
            has_values = kind & HAS_VALUES
            kind &= KIND_MASK
            if kind == EXIT:
                context["duration"] = duration
                if has_values:
                    context["retval"] = next_text()[0]
            elif has_values:
                context["args"] = tuple(next_text()) if kind == ENTRY else next_text()
            try:
                callbacks[kind](context)
            except Exception as error:
                note_failure(titles[kind], error)
    return False


def main(descriptor: str, version: str, path: str, *operands: str) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.set_inheritable(int(descriptor), False)
    sys.argv = [path]
    titles = ["uftrace_entry", "uftrace_exit", "uftrace_event"]
    try:
        script = load(path)
        wishes = ["".join("y" if title in script else "n" for title in titles), *script.get("UFTRACE_FUNCS", ())]
        request = b"".join(os.fsencode(wish) + b"\0" for wish in wishes if wish) + b"\0"
    except Exception as error:
        show(error)
        return 1
    with open(int(descriptor), "wb", closefd=False) as channel:
        channel.write(request)
    call_once(script, "uftrace_begin", {"record": False, "version": version, "cmds": operands})
    with open(int(descriptor), "rb") as feed:
        if not take_steps(feed, titles, [script.get(title, print) for title in titles]):
            return 1
    call_once(script, "uftrace_end")
    sys.stdout.flush()
    for callback, count in failures.items():
        if count > 1:
            print(f"tracer: {callback} failed {count:,} times; the first is shown above", file=sys.stderr)
    return 1 if failures else 0


sys.exit(main(*sys.argv[1:]))
