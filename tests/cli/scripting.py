"""What the tests of scripting share: the built or installed library, and the manual's examples."""

import re
import shutil
import sys
from pathlib import Path

from support import TOP, TRACER

BUILT = Path(TRACER).parent / "build"


def import_tracer():
    sys.path.append(str(BUILT / "lib/python3/dist-packages"))
    import tracer

    return tracer


def environment_for(prefix):
    """What doc/installing.md asks of a prefix that the system does not search."""
    return {"PYTHONPATH": f"{prefix}/lib/python3/dist-packages", "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
            "LD_LIBRARY_PATH": f"{prefix}/lib"}


def console_steps(text):
    """Each `$ command` of a page, with the output that it shows."""
    return [step.split("\n", 1) for block in re.findall(r"^```console\n(.*?)^```", text, re.S | re.M)
            for step in re.split(r"^\$ ", block, flags=re.M)[1:]]


def check_examples(directory, shell):
    """Runs doc/scripting.md. `shell` runs a command line in the directory, and gives its stdout."""
    page = (TOP / "doc/scripting.md").read_text()
    shutil.copytree(TOP / "tests/demo", directory / "tests/demo")
    for text, name in re.findall(r"^```(?:python|c)\n((?:#|//) (\S+)\n.*?)^```", page, re.S | re.M):
        (directory / name).write_text(text)
    steps = console_steps(page)
    assert len(steps) >= 6
    for command, shown in steps:
        real, shown = (re.sub(r'(_ns|pid|tid)":\d+', r"\1", text) for text in (shell(command), shown))
        assert real == shown, command
