"""tests/programs/patching/app.c with its library, and the calls that they make."""

from support import build, call_counts, run, tracer

OWN_CALLS = {"main": 1, "middle": 3, "leaf": 6}
LIBRARY_CALLS = {"area": 3, "printf": 1, "getenv": 1}


def build_app(flags="", cc="gcc", library_flags=""):
    build("patching/shapes.c", "-O2", "-shared", "-fPIC", *library_flags.split(), cc=cc,
          output="libshapes.so")
    return build("patching/app.c", "-O2", *flags.split(), "-L.", "-lshapes", "-Wl,-rpath,$ORIGIN", cc=cc)


def counts_past_startup():
    """Without the calls of -pg's start-up."""
    return {name: calls for name, calls in call_counts("--no-event").items() if not name.startswith("__")}


def record(program, *options):
    """The calls of a run whose output is the untraced one's, and the recorder's messages."""
    result = tracer("record", *options, program)
    assert result.stdout == run(program).stdout
    return counts_past_startup(), result.stderr
