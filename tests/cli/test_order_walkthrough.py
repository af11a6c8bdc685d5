"""The manual's recipes, as they are printed there, on a program with a static and a shared library."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from optimisers import CLANG, LLVM, clusters, sample_records
from ordering import obeys, record
from support import PROGRAMS, TOP, TRACER, run, tracer

IN_APP = ["main", "app_first", "app_last", "util", "util_inner"]
IN_LIBRARY = ["work", "work_step"]


def snippet(language, page="ordering.md", after=""):
    text = (TOP / "doc" / page).read_text()
    return re.search(f"```{language}\n(.*?)```", text[text.index(after):], re.S)[1]


@pytest.fixture(autouse=True)
def project(own_directory, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(TRACER).parent}:{LLVM}", prepend=":")
    shutil.copytree(PROGRAMS / "project", ".", dirs_exist_ok=True)


def verify(binary, *options, **more):
    return tracer("order", "--verify", "order.txt", "--binary", binary, "--min-match=100", *options, **more)


def build_order_and_rebuild(command, program, *libraries):
    Path("order.txt").touch()
    run(*command)
    record(program, mode="profile")
    tracer("order", "--module", "all", "-o", "order.txt")
    for binary in (program, *libraries):
        verify(binary, status=1)
    assert "ld.lld" not in run(*command).stderr
    for binary in (program, *libraries):
        verify(binary)


RULES = ("app: app.o libutil.a libwork.so\n\t$(CC) $(LDFLAGS) $^ -Wl,-rpath,. -o $@\n"
         "libutil.a: util.o\n\t$(AR) rc $@ $^\n"
         "libwork.so: work.o\n\t$(CC) -shared $(LDFLAGS) $^ -o $@\n")


def test_make():
    Path("Makefile").write_text(RULES + "CFLAGS = -fPIC\n" + snippet("make"))
    build_order_and_rebuild(["make"], "./app", "libwork.so")
    assert obeys("app", IN_APP) and obeys("libwork.so", IN_LIBRARY)


def test_make_with_gccs_lto():
    rules = RULES + "CFLAGS = -fPIC -flto\nLDFLAGS = -flto\nAR = gcc-ar\n"
    Path("Makefile").write_text(rules)
    run("make")
    record("./app", mode="profile")
    tracer("order", "--module", "all", "-o", "order.txt")
    Path("Makefile").write_text(rules + snippet("make", after="**gcc's LTO**"))
    run("make")
    assert obeys("app", IN_APP) and obeys("libwork.so", IN_LIBRARY)


def test_cmake():
    Path("lib").mkdir()
    Path("lib/CMakeLists.txt").write_text("add_library(util STATIC ../util.c)\nadd_library(work SHARED ../work.c)\n")
    Path("CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.13)\nproject(app C)\n" + snippet("cmake") +
                                      "add_subdirectory(lib)\nadd_executable(app app.c)\n"
                                      "target_link_libraries(app util work)\n")
    Path("order.txt").touch()
    run("cmake", "-B", "build")
    build_order_and_rebuild(["cmake", "--build", "build"], "build/app", "build/lib/libwork.so")
    assert obeys("build/app", IN_APP) and obeys("build/lib/libwork.so", IN_LIBRARY)


def test_cargo():
    Path("src").mkdir()
    Path("src/main.rs").write_text('fn main() { println!("{:?}", util::count(std::env::args().count())); }')
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\nutil = { path = "util" }\n')
    Path("util/src").mkdir(parents=True)
    Path("util/src/lib.rs").write_text("#[inline(never)] pub fn count(n: usize) -> String { n.to_string() }")
    Path("util/Cargo.toml").write_text('[package]\nname = "util"\nversion = "0.1.0"\n')
    Path("build.rs").write_text(snippet("rust"))
    build_order_and_rebuild(["cargo", "build", "--offline", "--release"], "target/release/app")
    assert "4util5count" in Path("order.txt").read_text()


def compile_all(cc, *flags):
    run(cc, "-fPIC", "-ffunction-sections", *flags, "-c", "app.c", "util.c", "work.c")


def link_all(cc, *flags):
    run(cc, "-shared", *flags, "work.o", "-o", "libwork.so")
    run(cc, *flags, "app.o", "util.o", "./libwork.so", "-o", "app")


@pytest.mark.parametrize("cc, flags, format", [
    ("gcc", "", "gold"), ("gcc", "", "ld"), ("gcc", "-flto", None),
    pytest.param("gcc", "-flto -g", "gold", marks=pytest.mark.stress),
    ("gcc", "-flto -fuse-ld=gold", None), (CLANG, "-flto=thin -fuse-ld=lld", None)])
def test_the_printed_flags_order_every_module(cc, flags, format):
    compile_all(cc, "-O1", *(flag for flag in flags.split() if "use-ld" not in flag))
    link_all(cc, "-O1", *flags.split())
    record("./app", mode="profile")
    advice = tracer("order", "--module", "all", *(["--format", format] if format else []), "-o", "order.txt").stderr
    link_all(cc, "-O1", *flags.split(), *shlex.split(re.search("link with (.*)", advice)[1]))
    run("./app")
    assert obeys("app", IN_APP) and obeys("libwork.so", IN_LIBRARY)
    shutil.copy("libwork.so", "renamed.so")
    for binary in ("app", "libwork.so", "renamed.so"):
        verify(binary)


def test_no_flag_is_printed_that_gccs_lto_cannot_take():
    compile_all("gcc", "-flto")
    link_all("gcc", "-flto")
    record("./app", mode="profile")
    for format in ("lld", "lld-callgraph", "temporal"):
        advice = tracer("order", "--format", format).stderr
        assert "link with" not in advice and "use --format ld" in advice


def test_the_other_formats_order_a_library():
    compile_all("gcc")
    link_all("gcc", "-Wl,-q")
    record("./app", mode="profile")
    for format in ("lld-callgraph", "temporal", "ld", "bolt"):
        tracer("order", "--format", format, "-o", format)
    run("llvm-bolt", "libwork.so", "-o", "1.so", "-reorder-functions=user", "-function-order=bolt")
    run("gcc", "-shared", "work.o", "-fuse-ld=lld", "-Wl,--call-graph-ordering-file=lld-callgraph", "-o", "2.so")
    run("llvm-profdata", "order", "temporal", "-o", "order.txt")
    run("gcc", "-shared", "work.o", "-fuse-ld=lld", "-Wl,--symbol-ordering-file=order.txt", "-o", "3.so")
    run("ld.bfd", "-r", "-T", "ld", "work.o", "-o", "all.o")
    run("gcc", "-shared", "all.o", "-fuse-ld=mold", "-o", "4.so")
    for library in ("1.so", "2.so", "3.so", "4.so"):
        assert obeys(library, IN_LIBRARY) or obeys(library, IN_LIBRARY[::-1]), library
    assert not obeys("libwork.so", IN_LIBRARY) and not obeys("libwork.so", IN_LIBRARY[::-1])


def test_verify_weighs_by_calls_and_names_the_object():
    compile_all("gcc", "-g")
    link_all("gcc")
    record("./app", mode="profile")
    tracer("order", "--module", "app", "--format", "ld", "-o", "script")
    run("gcc", "-g", "-c", "util.c")
    link_all("gcc", "-Wl,-T,script")
    check = ["order", "--verify", "script", "--binary", "app", "--min-match=50"]
    result = tracer(*check, status=1)
    assert "functions that are in order: 60.0%" in result.stdout and "calls that are in order: 2.8%" in result.stdout
    assert "  util.c: 2 of 2 functions, 97.1% of the calls: util_inner, util\n" in result.stdout
    assert "app.c" not in result.stdout and "by calls" in result.stderr
    shutil.rmtree("tracer.data")
    assert "  util.c: 2 of 2 functions: " in tracer(*check).stdout


def test_verify_blames_the_object_that_brings_cold_code_along():
    Path("one.c").write_text("void cold(void) {} void hot(void) {} void colder(void) {}")
    Path("split.c").write_text("void hot(void); void last(void) {} int main(void) { hot(); last(); }")
    run("gcc", "-g", "-c", "one.c")
    run("gcc", "-g", "-ffunction-sections", "-c", "split.c")
    run("gcc", "split.o", "one.o", "-o", "mixed")
    record("./mixed", mode="profile")
    tracer("order", "-o", "order.txt")
    run(CLANG, "-fuse-ld=lld", "split.o", "one.o", "-Wl,--symbol-ordering-file=order.txt", "-o", "mixed")
    shown = tracer("order", "--verify", "order.txt", "--binary", "mixed", status=1).stdout
    assert "  one.c: 1 of 1 functions" in shown and "split.c" not in shown


def follow(heading):
    """Runs a recipe of doc/optimising.md, where the program is linked with a library that does the work."""
    run(CLANG, "-O2", "-g", "-shared", "-fPIC", "work.c", "-o", "libwork.so")
    Path("lib").mkdir()
    Path("work.c").rename("lib/work.c")
    compilers = f'cc() {{ gcc "$@" ./libwork.so; }}; clang() {{ {CLANG} "$@" ./libwork.so; }}\n'
    text = snippet("sh", "optimising.md", heading)
    return run("sh", "-ec", ("" if "libwork" in text else compilers) + text)


def test_bolt_recipe():
    assert re.search(r"\b[5-9] out of \d+ functions|\b1\d out of \d+ functions", follow("## BOLT").stdout)
    run("./app.bolt")


def test_propeller_recipe():
    follow("## Propeller")
    assert set(clusters("clusters.txt")) == set(IN_APP)
    assert obeys("app", [name for name in Path("order.txt").read_text().split() if name in IN_APP])


def test_sample_recipe():
    follow("## Sample profiles")
    assert sample_records("app.prof")["util_inner", "entries"] == 100


def test_libraries_recipe():
    follow("## Libraries")
    entries = sample_records("all.prof")
    assert (entries["util_inner", "entries"], entries["work_step", "entries"]) == (100, 10000)
    assert "function_entry_count\", i64 10001" in run(CLANG, "-O2", "-g", "-fdebug-info-for-profiling", "-S", "-emit-llvm",
                                                   "-fprofile-sample-use=all.prof", "lib/work.c", "-o", "-").stdout
    Path("libwork.so.bolt").replace("libwork.so")
    run("./app")


def test_propeller_orders_a_library_by_the_calls_of_its_exported_functions():
    flags = ["-O2", "-g", "-fPIC", "-fsemantic-interposition", "-ffunction-sections", "-shared", "work.c"]
    run(CLANG, *flags, "-fbasic-block-address-map", "-o", "libwork.so")
    run(CLANG, "app.c", "util.c", "./libwork.so", "-o", "app")
    record("./app", mode="blocks")
    tracer("export", "--format", "propeller", "-o", "clusters.txt", "--symorder", "order.txt")
    run(CLANG, *flags, "-fbasic-block-sections=list=clusters.txt", "-fuse-ld=lld",
        "-Wl,--symbol-ordering-file=order.txt", "-o", "libwork.so")
    run("./app")
    assert obeys("libwork.so", IN_LIBRARY)
