"""Source lines, from recording to reading."""

import re
from pathlib import Path

import pytest
from support import PROGRAMS, build, build_text, call_counts, run, tracer

WORK_LINE = (PROGRAMS / "waiting.c").read_text().splitlines().index("static void work(void)") + 1


def places(text):
    return re.findall(r"(\w+)\(\).* /\* \S*waiting\.c:(\d+) \*/", text)


@pytest.mark.parametrize("flags", [["-pg"], ["-finstrument-functions"], []], ids=str)
def test_they_are_kept_when_asked_for_and_outlive_the_program(flags):
    program = build("waiting.c", *flags)
    tracer("record", "-d", "without", program, "w")
    tracer("record", "--srcline", program, "w")
    program.unlink()
    assert ("work", str(WORK_LINE)) in places(tracer("replay", "--srcline").stdout)
    for command in ("report", "graph"):
        assert f"waiting.c:{WORK_LINE}" in tracer(command, "--srcline").stdout
    assert "record with --srcline" in tracer("replay", "-d", "without", "--srcline").stderr


def test_live_shows_what_uftrace_does():
    words = ["--srcline", "--no-event", build("waiting.c", "-pg"), "wn"]
    assert places(tracer(*words).stdout) == places(run("uftrace", *words).stdout) != []
    assert f"waiting.c:{WORK_LINE}]" in tracer("--report", *words).stdout


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
@pytest.mark.parametrize("directories", ["a", "b a", "a b b", "a/s a", "a/s/t a/s a b b", "a b+"])
def test_paths_are_relative_to_where_most_was_compiled(cc, directories):
    """Each word is a unit that is compiled in that directory, and + gives it more functions."""
    units = directories.split()
    for number, unit in enumerate(units):
        source = Path(unit.strip("+"), f"f{number}.c").resolve()
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f"void f{number}(void) {{}}" + "void g(void) {} void h(void) {}" * unit.count("+"))
        run(cc, "-g", "-pg", "-c", source, cwd=source.parent)
    calls = "".join(f"void f{number}(void); f{number}();" for number in range(len(units)))
    Path("main.c").write_text(f"int main() {{ {calls} }}")
    run(cc, "-pg", "main.c", *sorted(Path().rglob("*.o")), "-o", "prog")
    words = ["--srcline", "--no-event", "--no-libcall", "-f", "none", "./prog"]
    ours = tracer(*words).stdout
    assert ours == run("uftrace", *words).stdout and re.search(r"/\* f\d.c:1", ours)


@pytest.mark.parametrize("mode", ["trace", "profile"])
def test_filters_and_other_programs_still_get_the_whole_path(mode):
    program, source = build_text("int main() {}", "-pg"), Path("prog.c").resolve()
    tracer("record", f"--mode={mode}", "-L", source, program)
    assert "[prog.c:1]" in tracer("report", "--srcline").stdout
    for location in (source, source.parent, source.parent.name, "^prog.c$"):
        assert call_counts("-L", location) == {"main": 1}
    assert f") {source}\n" in tracer("dump", "--format", "callgrind").stdout


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_lambdas_and_local_methods_have_lines_and_types(cc):
    Path("local.cc").write_text("""int main() {
        auto twice = [](int number) { return 2 * number; };
        union Word { int whole; int same(int number) { return number; } } word;
        return twice(3) - word.same(6);
    }""")
    replay = tracer("-a", "--srcline", build(Path("local.cc").resolve(), "-pg", cc=cc)).stdout
    assert re.search(r"operator\(\)\(0x\w+, 3\) = 6; /\* local.cc:2 \*/", replay)
    assert re.search(r"Word::same\(0x\w+, 6\) = 6; /\* local.cc:3 \*/", replay)


@pytest.mark.parametrize("mode", ["trace", "profile"])
def test_statics_of_one_name_have_a_row_each(mode):
    Path("cheap.c").write_text("static void work(void) {} void one(void) { work(); }")
    program = build_text("\nstatic void work(void) {} void one(void); int main() { one(); work(); work(); }",
                         "cheap.c", name="hot.c")
    tracer("record", f"--mode={mode}", "--srcline", program)

    def rows(*options):
        return re.findall(r"(\d+) +work(.*)", tracer("report", "-f", "call", "-s", "call", *options).stdout)

    assert rows() == [("3", "")]
    assert rows("--srcline") == [("2", " [hot.c:2]"), ("1", " [cheap.c:1]")]
    assert rows("--srcline", "-L", "hot.c") == [("2", " [hot.c:2]")]
    assert rows("--srcline", "--diff", "tracer.data") == [("0", "")]
    if mode == "trace":
        assert re.findall(r"work \[(.*)\]", tracer("graph", "--srcline").stdout) == ["cheap.c:1", "hot.c:2"]
        slowest = tracer("report", "--srcline", "--slowest", "work").stdout
        assert (slowest.count("[hot.c:2]"), slowest.count("[cheap.c:1]")) == (2, 1)
