"""Arguments, results, counters and native stacks."""

import re
from pathlib import Path

import pytest
from ports import HOST, PORTS
from support import TOP, build, build_text, call_counts, painted, refusal, run, tracer

STRUCTS = ("structs(1, pair{x=0, y=0}, mixed{weight=0.000000, count=0}, 2.000000, "
           "point{x=0.000000, y=0.000000, z=0.000000}, 3.000000, block{words={0, 0, 0, 0, 0, 0}}, 4) "
           "= block{words={10, 0, 0, 0, 0, 0}};")
FROM_TYPES = r"""scalars('q', 200, -2, 0xee6b2800, 1) = 315;
paint(GREEN, BLUE|GREEN, 9) = RED;
texts("a\nb", "NULL", "<ADDRESS>", "eee") = "\nb";
texts("LONG", "", "", "") = "LONG";
pointers(&counter, &paint) = &counter;
floats(1.500000, 2.500000, 3.500000, 4, 5.250000, 6) = 22.750000;
third(5.000000) = -1.250000;
many(1, 2, 3, 4, 5, 6, 7, 8, 9, -10) = 35;
spill(1.000000, 2.000000, 3.000000, 4.000000, 5.000000, 6.000000, 7.000000, 8.000000, 9.000000, 10.000000) = 55.000000;
STRUCTS
outer(1) {
  inner(2) = 4;
} = 4; /* outer */
""".replace("LONG", "e" * 95 + "...").replace("STRUCTS", STRUCTS)
FROM_TABLE = ['open("/absent", O_APPEND|O_WRONLY) = -1 ENOENT;', "signal(SIGUSR1, 0x1) = 0;"]


def replay(*options):
    text = tracer("replay", "-f", "none", "--no-sched", *options).stdout
    return re.sub(r"<0x\w+>", "<ADDRESS>", text)


def recorded(function, *options):
    tracer("record", "--no-event", "--no-libcall", "-F", function, *options, "./prog")
    return replay()


def check_types():
    assert replay("-H", "main", "-N", "compare;touch", "--no-libcall").startswith(FROM_TYPES)
    # A 32-bit program calls open64 where the compiler defaults to large files.
    assert all(line in replay().replace("open64(", "open(") for line in FROM_TABLE)


@pytest.mark.parametrize("cc, flags", [("gcc", "-O0 -pg"), ("gcc", "-O2 -pg -mfentry"), ("gcc", "-O2"),
                                       ("clang-19", "-O2 -pg")])
def test_types_come_from_dwarf_and_the_table(cc, flags):
    build("values.c", *flags.split(), cc=cc)
    tracer("record", "-a", "./prog")
    check_types()


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_types_on_the_other_architectures(port):
    port.build("values.c", "-O2", "-pg")
    port.record("-a", "./prog")
    check_types()
    port.record("-A", "floats@fparg1/32,arg1/d32", "-R", "floats@retval/f32", "-F", "floats", "./prog")
    assert replay() == "floats(1.500000, 4) = 22.750000;\n"


def test_values_have_uftraces_colours():
    build_text("""#include <string>
        enum color { RED = 1, GREEN = 2, BLUE = 4 }; struct pair { int a, b; }; int counter;
        const char *texts(const char *, const char *, const char *, char) { return "a|b\\n"; }
        color paint(color, color) { return RED; }
        void others(int *, void *, pair, double) {}
        extern "C" void given(std::string *, int) {}
        int main() {
            std::string text = "text";
            texts("one", 0, (char *)16, '|'), paint(GREEN, color(6));
            others(&counter, (void *)16, pair(), 1.5), given(&text, 7);
        }""", "-pg", name="prog.cc")
    options = ["--no-event", "--no-libcall", "-F", "^(texts|paint|others|given)$", "-a",
               "-A", "given@arg1/S,arg2/e:unknown", "./prog"]
    run("uftrace", "record", *options)
    tracer("record", "--max-fields=0", *options)
    theirs = painted(run("uftrace", "replay", "-f", "none", "--color=yes").stdout)
    assert len({color for color, _ in theirs}) == 5
    for trace in ("tracer.data", "uftrace.data"):
        assert painted(tracer("replay", "-d", trace, "-f", "none", "--color=yes").stdout) == theirs


@pytest.mark.parametrize("function, options", [
    ("scalars", ["-A", "scalars@arg1/c,arg2/u8,arg3/i16,arg4/x32,arg5", "-R", "scalars@retval/d32"]),
    ("scalars", ["-A", "scalars@arg4/u32,arg1,arg1/x8"]),
    ("many", ["-A", "many@arg7/d32,arg10,arg1/d32%stack+2,arg2%rdx", "-R", "many@retval"]),
    ("scalars", ["-A", "scalars@arg1/i8,arg2/c%rdi,arg3/x8%RDI"]),
    ("pointers", ["-A", "pointers@arg1/p,arg2/p", "-R", "pointers"]),
    ("scalars", ["-A", "scalars"]),
    ("paint", ["-R", "paint"]),
    ("paint", ["-A", "paint@arg1/e:color"]),
    ("paint", ["-a", "-A", "paint@arg2/e:color,arg1/e:other"]),
    ("outer", ["-T", "inner@arg1,retval"]),
])
def test_specs_mean_what_they_do_to_uftrace(function, options):
    build("values.c", "-O0", "-pg")
    theirs = run("uftrace", "--no-event", "--no-libcall", "-f", "none", "-F", function, *options, "./prog",
                 status=None).stdout
    assert recorded(function, *options) == theirs != ""


@pytest.mark.parametrize("flags", ["-g", "-gsplit-dwarf", "-fdebug-types-section"])
def test_a_named_enum_is_found_in_any_unit(flags):
    Path("other.c").write_text("enum shape { ROUND = 1, FLAT } shape; enum color { BLUE = 1 } sky;")
    build_text("enum color { RED = 1 } color; void paint(int a, int b) {} int main() { paint(1, 2); }",
               "-pg", "other.c", *flags.split())
    assert recorded("paint", "-a", "-A", "paint@arg1/e:color,arg2/e:shape") == "paint(RED, FLAT);\n"


def test_floating_and_octal_specs():
    build("values.c", "-O2", "-pg")
    specs = "floats@fparg1/32,fparg2,fparg1/32%xmm2,fparg1/80,arg2/o32;spill@fparg9;third@fparg1/80"
    assert recorded("floats;spill;third", "-A", specs, "-R", "third@retval/f80;spill@retval/f") == (
        "floats(1.500000, 2.500000, 3.500000, 5.250000, 06);\nthird(5.000000) = -1.250000;\n"
        "spill(9.000000) = 55.000000;\n")


def test_result_of_a_tail_call_from_a_function_with_no_spec():
    build("values.c", "-O2", "-pg")
    assert recorded("outer", "-R", "inner@retval").startswith("outer() {\n  inner() = 4;\n} /* outer */\n")


def test_cpp_classes_and_strings():
    build_text("""#include <string>
        struct Owner { int *p; ~Owner() {} };
        struct Plain { int n; int add(int m) { return n + m; } };
        Owner give(int a, Owner, const std::string &, int b) { return {}; }
        int main() { give(1, {}, "val", 2); return Plain{3}.add(4) != 7; }""", "-pg", "-w", name="prog.cc")
    assert re.fullmatch(r'give\(1, Owner\{p=0\}, "val"s, 2\) = Owner\{p=0\};\nPlain::add\(0x\w+\{n=3\}, 4\) = 7;\n',
                        recorded("give;Plain::add", "-a"))
    assert recorded("give", "-A", "give@arg4/S") == 'give("val"s);\n'


@pytest.mark.parametrize("cc", ["gcc", "clang-19"])
def test_strings_by_value_and_cpp_symbols_read_as_in_uftrace(cc):
    build_text("""#include <string>
        namespace hooks { void done() {} }
        std::string echo(std::string text, void (*)()) { return text; }
        int main() { echo("val", hooks::done); }""", "-pg", name="prog.cc", cc=cc)
    assert recorded("^echo@depth=1", "-a").replace("::cxx11", "") == 'echo("val"s, &hooks::done) = "val"s;\n'


@pytest.mark.parametrize("demangle", ["no", "simple"])
def test_empty_classes_bad_strings_and_symbols_read_as_in_uftrace(demangle):
    build_text("""#include <functional>
        #include <string>
        struct empty {}; struct derived : empty {}; struct holder { empty field; }; struct counted { static int n; };
        namespace hooks { int number; }
        template <class T> void take_empty(T, int) {}
        void take_symbol(int *) {}
        extern "C" void take_string(void *) {}
        int main() {
            long no_text[4] = {}, bad_text[4] = { 32 };
            take_empty(empty(), 7), take_empty(derived(), 7), take_empty(counted(), 7);
            take_empty(holder(), 7), take_empty(std::less<int>(), 7);
            take_symbol(&hooks::number);
            take_string(0), take_string((void *)16), take_string(no_text), take_string(bad_text);
        }""", "-pg", name="prog.cc")
    options = ["--no-event", "--no-libcall", "-a", "-A", "take_string@arg1/S", "./prog"]
    run("uftrace", "record", *options)
    tracer("record", "--max-fields=0", *options)
    theirs = run("uftrace", "replay", "-f", "none", "--demangle", demangle).stdout
    assert all(text in theirs for text in ("(derived{}, 7)", "(less{...}, 7)", '("<0x20>"s)'))
    for trace in ("tracer.data", "uftrace.data"):
        assert tracer("replay", "-d", trace, "-f", "none", "--demangle", demangle).stdout == theirs
    assert ("&hooks::number" if demangle == "simple" else "&_ZN5hooks6numberE") in tracer(
        "dump", "--chrome", "--demangle", demangle).stdout


CPP_SAME = """same::references(&number, "word", &box) = &number;
same::pointers(&numbers, &word, &stdout, &abort, 0);
same::enums(BOTH, ALSO_FOUR, ALSO_FOUR|BOTH, MINUS, on) = BOTH;
same::narrow(1, 'q', 200, 60000, 119) = 1;
same::text("by value"s, "view", 3) = "by value"s;
same::classes(Box{...}, {...}, 3) = vector{...};
same::variadic("format", 1) = 1;
same::floats(1.500000, 2.500000, 3) = 3;
same::Box::add(&box, 4) = 5;
"""
CPP_DIFFERS = r"""differs::integers\(-5, -70000, far\) = -5;
differs::wide\(basic_string\{...\}, 0x\w+, &environ\);
differs::after\(complex[ \w]*\{...\}, 3.500000, 4\);
differs::pack\(1, 2.500000\);
"""


def check_cpp():
    assert replay("-F", "^same::", "-D", "1").replace("::cxx11", "") == CPP_SAME
    assert re.fullmatch(CPP_DIFFERS, replay("-F", "^differs::", "-D", "1"))


@pytest.mark.parametrize("cc, flags", [("gcc", "-O0"), ("gcc", "-O2 -fno-pie -no-pie"), ("clang-19", "-O2")])
def test_cpp_parameters_read_as_in_uftrace(cc, flags):
    build("cpp_values.cc", "-pg", *flags.split(), cc=cc)
    tracer("record", "--no-libcall", "-a", "--max-fields=0", "./prog")
    check_cpp()
    if cc == "gcc" and "-O2" in flags:  # uftrace loses the values of a function that has a cold part
        build("cpp_values.cc", "-pg", *flags.split(), "-fno-reorder-blocks-and-partition")
        tracer("record", "--no-libcall", "-a", "--max-fields=0", "./prog")
    theirs = run("uftrace", "--no-event", "--no-libcall", "-f", "none", "-a", "-F", "^same::", "-D", "1", "./prog")
    assert theirs.stdout.replace("basic_string_view{...}", '"view"') == replay("-F", "^same::", "-D", "1")


@pytest.mark.parametrize("port", [PORTS[0], PORTS[2]], ids=str)
def test_cpp_parameters_on_the_other_architectures(port):
    port.record("--no-libcall", "-a", "--max-fields=0", port.build("cpp_values.cc", "-pg"))
    check_cpp()


def test_uftrace_gets_each_of_the_cpp_differences_wrong():
    theirs = run("uftrace", "--no-event", "--no-libcall", "-f", "none", "-a", "-F", "^differs::", "-D", "1",
                 build("cpp_values.cc", "-pg")).stdout
    assert re.fullmatch(r"""differs::integers\(-5, 0xfffeee90, 0\) = 65531;
differs::wide\("w"s, &\w+, &environ\);
differs::after\(4, 1.000000, .*\);
differs::pack\(\);
""", theirs)


def test_hundreds_of_arguments_and_dozens_of_strings():
    numbers, words = list(range(200)), [f'"{"w" * 90}{i}"' for i in range(40)]
    parameters = [f"long n{i}" for i in numbers] + [f"char *s{i}" for i in range(len(words))]
    call = f"f({', '.join(map(str, numbers + words))});"
    build_text(f"void f({', '.join(parameters)}) {{}} int main(void) {{ {call} }}", "-pg")
    assert recorded("f", "-a") == call + "\n"
    assert recorded("f", "-A", "f@arg100,arg1%stack+100,arg240/s") == f"f(99, 105, {words[-1]});\n"
    for options, wrong in (["-a"], "f();\n"), (["-A", "f@arg1,arg200"], "f(0, 0);\n"):
        assert run("uftrace", "--no-event", "-f", "none", "-F", "f", *options, "./prog").stdout.endswith(wrong)


def test_strings_are_cut_and_spelt_as_by_uftrace():
    calls = "".join(f'f("{text}");' for text in ("a" * 97, "b" * 98, r"\b\t\n"))
    build_text(f"void f(char *text) {{}} int main(void) {{ {calls} }}", "-pg")
    theirs = run("uftrace", "--no-event", "-f", "none", "-a", "-F", "f", "./prog").stdout
    assert recorded("f", "-a") == theirs == f'f("{"a" * 97}");\nf("{"b" * 95}...");\nf("\\b\t\\n");\n'


def test_results_from_fifty_thousand_call_sites():
    functions = "".join(f"int f{i}(void) {{ return {i}; }}\n" for i in range(250))
    table = ",".join(f"f{i}" for i in range(250))
    build_text(f"{functions}int (*all[])(void) = {{{table}}};\n"
               f"int main(void) {{ for (int i = 0; i < 250; i++) {{ {'all[i]();' * 200} }} }}", "-pg")
    assert recorded("^f[0-9]", "-a") == "".join(f"f{i}() = {i};\n" * 200 for i in range(250))


def test_library_that_is_loaded_many_times_waits_only_at_its_first_call():
    pointers = range(250)  # so that the loads together have more than a process keeps
    parameters, nulls = ", ".join(f"void *p{i}" for i in pointers), ", ".join("0" for _ in pointers)
    build_text(f"void take({parameters}) {{}} void call(void) {{ take({nulls}); }}", "-pg", "-shared", "-fPIC",
               "-Wl,-Bsymbolic", name="library.c", output="library.so")
    build("reloading.c", "-pg")
    tracer("record", "--no-libcall", "-A", "take", "./prog", 1100, 1)
    assert replay().count(f"take({nulls});") == 1100 + 1 + 1
    assert tracer("record", "--no-libcall", "-A", "take", "./prog", 0, 0, status=None).returncode != 0


def test_condition_on_an_argument():
    build("values.c", "-O0", "-pg")
    assert recorded("outer@if:arg1==2") == "outer(2) {\n  inner();\n} /* outer */\n"


def test_condition_takes_a_large_unsigned_argument_as_positive():
    build_text("void take(unsigned n) {} int main(void) { take(5); take(3000000000); take(-1); }", "-g", "-O0", "-pg")
    assert recorded("take@if:arg1>1024", "-A", "take") == "take(0xb2d05e00);\n"
    assert recorded("take@if:arg1==-1", "-A", "take") == "take(-1);\n"


def test_counters_are_read_at_entry_and_exit():
    build("values.c", "-O2", "-pg")
    tracer("record", "--no-libcall", "-F", "touch", "-T", "touch@read=proc/statm,read=page-fault", "./prog")
    text = replay()
    assert re.findall(r"/\* (\S+) \(", text) == ["read:proc/statm", "read:page-fault", "diff:proc/statm", "diff:page-fault"]
    assert "vmsize=+8192KB" in text and int(re.search(r"minor=\+(\d+)", text)[1]) >= 4


@pytest.mark.parametrize("flags", ["-O2 -pg", "-O2"])
def test_native_stack_goes_through_untraced_frames(flags):
    build("values.c", *flags.split())
    tracer("record", "-F", "compare", "-T", "compare@stack", "./prog")
    assert re.search(r"compare\(\) \{\n.*compare.*qsort.*main.*\} /\* compare", replay(), re.S)


def test_values_stay_with_their_calls_under_signals():
    build(TOP / "tests/hazards/sig_timer.c", "-O2", "-pg")
    tracer("record", "-A", "on_tick@arg1/d32;mix@arg1/x32", "-R", "count_tick;mix@retval/x32", "./prog")
    text = replay()
    assert text.count("on_tick(14)") == 300
    assert re.findall(r"count_tick\(\) = (\d+);", text) == [str(n) for n in range(1, 301)]
    states = re.findall(r"mix\((0x\w+)\)", text)
    assert len(states) == 100000 == call_counts()["mix"]
    assert all(int(b, 16) == (int(a, 16) * 1664525 + 1013904223) % 2**32 for a, b in zip(states, states[1:]))


@pytest.mark.parametrize("spec, message", [
    ("f@arg0", "count from 1"), ("f@arg1/z", "no format"), ("f@arg1/x7", "7 bits"),
    ("f@arg1%rax", "no argument register"), ("f@arg9999", "limit")])
def test_bad_specs(scenario, spec, message):
    assert message in refusal("record", "-A", spec, scenario)


OUTPUT_SPECS = ("fill@retval/d32,arg1/s;append@arg1/S;on_stack@arg10/s,arg9/s;nest@arg1/s;"
                "jump@arg1/s,arg2/s;may_throw@arg1/s;ignore@arg1/s")


@pytest.mark.parametrize("port", [HOST, *PORTS], ids=str)
def test_arguments_of_retval_are_read_at_the_return(port):
    port.build("outputs.cc", "-O2", "-pg")
    port.record("--no-libcall", "-A", "fill@arg1/s", "-R", OUTPUT_SPECS, "./prog")
    assert replay("-H", "main") == """on_stack() = "Second", "First";
append() = "short and enough to move it to the heap"s;
nest() {
  nest() {
    nest() = "0";
  } = "1"; /* nest */
} = "2"; /* nest */
fill("2") = 103, "n42";
jump() {
  fill("Second") = 102, "n7";
} = "J42", "n7"; /* jump */
may_throw();
may_throw() = "T7";
ignore() = "NULL";
"""


def test_retval_refuses_arguments_that_a_call_cannot_change():
    build("values.c")
    assert "use -A" in refusal("record", "-R", "inner@arg1", "./prog")
    assert "up to 4" in refusal("record", "-R", "inner@arg1/s,arg2/s,arg3/s,arg4/s,arg5/s", "./prog")


def test_a_functions_own_name_beats_a_pattern():
    build("values.c", "-pg")
    pattern = "-A", "^inne.@arg1/x", "-R", "^inne.@retval/x"
    for name in ("-A", "inner@arg1/i", "-R", "inner@retval/i"), ("-A", "inner", "-R", "inner"):
        assert recorded("inner", *name, *pattern).startswith("inner(2) = 4;")
        assert recorded("inner", *pattern, *name).startswith("inner(2) = 4;")
    assert recorded("inner", "-A", "^inn..@arg1/i", *pattern).startswith("inner(0x2) = 0x4;")
