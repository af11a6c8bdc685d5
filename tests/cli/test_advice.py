"""Commands say what would otherwise mislead."""

import pytest
from support import build_text, refusal, run, tracer

PROGRAM = "void leaf(const char *text) {} int main(void) { leaf(\"a\\\", \\\"b\\\\n\"); }"


def test_a_string_cannot_pass_for_two():
    tracer("record", "-A", "leaf@arg1/s", build_text(PROGRAM))
    assert r'leaf("a\", \"b\\n");' in tracer("replay").stdout


@pytest.mark.parametrize("option", ["-H leaf", "-L prog.c", "-Z 20", "--no-libcall"])
def test_a_profile_has_no_paths_to_hide_functions_in(option):
    tracer("record", "--mode=profile", "--srcline", build_text(PROGRAM))
    for command in ["graph"], ["dump", "--graphviz"]:
        assert f"{option.split()[0]} cannot take functions out" in refusal(*command, *option.split())


def test_every_listing_tells_how_to_get_names():
    program = build_text(PROGRAM)
    commands = ["record", program], ["replay"], ["dump", "--chrome"], ["live", program]
    for times in 0, 1:
        for command in commands:
            assert tracer(*command).stderr.count("functions of prog have no names") == times, command
        run("strip", program)


def test_export_says_that_bolt_would_break_a_static_program():
    for flags, is_safe in ("-Wl,-q", False), ("-Wl,-q,--eh-frame-hdr", True):
        tracer("record", build_text("int main() { try { throw 1; } catch (int) {} }", "-static", flags, name="prog.cc"))
        assert ("BOLT would break" in tracer("export", "--format=fdata", "-o", "out").stderr) != is_safe
