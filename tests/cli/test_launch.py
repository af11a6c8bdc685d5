"""Which program a name stands for."""

import os
from pathlib import Path

import pytest
from support import build_text, run, tracer


def program(path, words):
    Path(path).parent.mkdir(exist_ok=True)
    build_text(f'int puts(const char *); int main(void) {{ puts("{words}"); }}', output=path)


@pytest.mark.parametrize("options", [[], ["--keep-pid"]])
def test_path_comes_before_the_current_directory(options):
    program("echo", "impostor")
    result = tracer("record", *options, "--", "echo", "hello")
    assert result.stdout == "hello\n"
    assert "write ./echo for the one in this directory" in result.stderr


@pytest.mark.parametrize("path", ["first:second", "second:first", ":first", "first:", "plain:folder:second"])
def test_the_shell_finds_the_same_program(path):
    for place in ("first", "second", ".", "plain"):
        program(f"{place}/tool", place)
    os.chmod("plain/tool", 0o644)
    Path("folder/tool").mkdir(parents=True)
    environment = {**os.environ, "PATH": path}
    assert tracer("record", "tool", env=environment).stdout == run("/bin/sh", "-c", "tool", env=environment).stdout


def test_a_name_that_is_only_here_still_runs():
    program("only-here", "found")
    result = tracer("record", "only-here")
    assert result.stdout == "found\n" and "write ./" not in result.stderr


def test_a_script_with_no_interpreter_line_is_the_shells():
    Path("script").write_text('echo "$0 $1"\n')
    os.chmod("script", 0o755)
    assert tracer("record", "--force", "./script", "word").stdout == "./script word\n"
