"""Which modules order and export take."""

from pathlib import Path

import pytest
from optimisers import CLANG, LINES, LLVM, sample_records
from ordering import record
from support import PROGRAMS, build_text, refusal, run, tracer

SOURCES = PROGRAMS / "project"


def build_and_record(app_flags=LINES, library_flags=LINES):
    run(CLANG, "-O1", *library_flags, "-shared", "-fPIC", SOURCES / "work.c", "-o", "libwork.so")
    run(CLANG, "-O1", *app_flags, SOURCES / "app.c", SOURCES / "util.c", "./libwork.so", "-o", "app")
    record("./app", mode="profile")


def test_the_module_that_did_the_work_is_taken_and_named():
    build_and_record()
    for command in (["order"], ["export", "--format", "fdata"]):
        result = tracer(*command)
        assert "work_step" in result.stdout and "util" not in result.stdout
        assert "using libwork.so, which has 97.9% of the calls; --module also takes app or all" in result.stderr
        assert "using" not in tracer(*command, "--module", "libwork").stderr


def test_another_build_of_the_program_is_not_taken_for_its_library():
    build_and_record()
    run(CLANG, "-O2", SOURCES / "app.c", SOURCES / "util.c", "./libwork.so", "-o", "release")
    assert tracer("order", "--binary", "release").stdout.split()[0] == "main"


def test_several_modules_go_into_one_binary_that_has_them_all():
    build_and_record()
    run(CLANG, "-O1", *SOURCES.glob("*.c"), "-o", "whole")
    assert tracer("order", "--module", "all", "--binary", "whole").stdout.split() == [
        "main", "app_first", "work", "work_step", "app_last", "util", "util_inner"]


def test_several_modules_are_refused_where_a_file_is_for_one():
    build_and_record()
    both = ["--module", "app", "--module", "libwork"]
    assert tracer("order", *both).stdout == ("# module: app\nmain\napp_first\napp_last\nutil\nutil_inner\n"
                                             "# module: libwork.so\nwork\nwork_step\n")
    tracer("order", "-o", "order")
    for command in ("order --format bolt", "order --format temporal", "order --score order", "view --order order",
                    "export --format fdata", "export --format bolt-yaml", "export --format propeller",
                    "export --format sample --binary app"):
        assert "is for one binary" in refusal(*command.split(), *both)
    tracer("export", "--format", "fdata", "--module", "app", "--module", "app")


@pytest.mark.parametrize("format, flags", [("sample", LINES), ("sample-cs", LINES),
                                           ("probe", ["-g", "-fpseudo-probe-for-profiling",
                                                      "-fno-unique-internal-linkage-names"])])
def test_a_sample_profile_of_several_modules_is_the_sum_of_theirs(format, flags):
    shared = "static volatile int sink; __attribute__((noinline)) static void twin(void) { sink++; }\n"
    build_text(shared + "void api(void) { twin(); twin(); }", "-O1", *flags, "-shared", "-fPIC", cc=CLANG,
               name="lib.c", output="libtwin.so")
    record(build_text(shared + "void api(void); int main(void) { twin(); api(); }", "-O1", *flags, "./libtwin.so",
                      cc=CLANG), mode="blocks")
    for module in ("prog", "libtwin", "all"):
        tracer("export", "--format", format, "--module", module, "-o", f"{module}.prof")

    def merged(*files):
        return run(LLVM / "llvm-profdata", "merge", "--sample", "--text", *files, "-o", "-").stdout

    assert merged("all.prof") == merged("prog.prof", "libtwin.prof")
    assert len([line for line in Path("all.prof").read_text().splitlines() if line.lstrip("[").startswith("twin")]) == 1


def test_all_passes_over_a_module_that_is_unfit_and_a_name_does_not():
    build_and_record(app_flags=[])
    result = tracer("export", "--format", "sample", "--module", "all", "-o", "out")
    assert "left out a module" in result.stderr and sample_records("out")["work_step", "entries"] == 5000
    assert "no DWARF" in refusal("export", "--format", "sample", "--module", "app", "--module", "libwork")
