"""-E and --list-event: USDT probes."""

import random
import re
import subprocess
from pathlib import Path

import pytest
from attaching import attached, service
from ports import AARCH64, ARM, THUMB, probe_flags
from servers import make_postgresql_cluster
from support import TRACER, build, build_text, refusal, run, tracer, wait_for

EVENTS = ["-E", "shop:(first|memory|many|between|loop)", "-E", "shop:kinds@arg4/s;shop:guarded@arg1/s"]
FIRED = ["shop:first()", 'shop:kinds(-1, 65535, -1234567, "text", -5)', "shop:memory(20, 40, -7, 30)",
         "shop:many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)", "shop:between()",
         "shop:loop(0)", "shop:loop(1)", "shop:loop(2)", 'shop:guarded("on")']
OUTPUT = "18 1 0\n"


def fired(*options):
    return re.findall(r"/\* (\w+:\w+\(.*\)) \*/", tracer("replay", *options).stdout)


@pytest.mark.parametrize("cc, flags", [("gcc", "-O2"), ("gcc", "-O0 -pg"), ("gcc", "-Os -fno-pie -no-pie"),
                                       ("gcc", "-O2 -static"), ("clang-19", "-O2")])
def test_probes_fire_with_their_arguments_inside_their_calls(cc, flags):
    result = tracer("record", "--no-libcall", *EVENTS, build("probes.c", *flags.split(), cc=cc))
    assert result.stdout == OUTPUT and "cannot be hooked" not in result.stderr
    assert fired() == FIRED
    shown = tracer("replay", "-f", "none").stdout
    assert "  first() {\n    /* shop:first() */\n  } /* first */\n" in shown
    assert "    tick();\n    tick();\n    /* shop:between() */\n    tick();\n" in shown


@pytest.mark.parametrize("port, compiler, flags", [
    (AARCH64, "gcc", "-O2"), (AARCH64, "gcc", "-O0 -pg"), (THUMB, "gcc", "-O2"), (THUMB, "gcc", "-O0 -pg"),
    (THUMB, "clang-19", "-Os"), (ARM, "gcc", "-O2")], ids=str)
def test_probes_on_the_ports(port, compiler, flags):
    program = port.build("probes.c", *probe_flags(), *flags.split(), compiler=compiler)
    assert port.record("--no-libcall", *EVENTS, program).stdout == OUTPUT
    assert fired() == FIRED
    shown = tracer("replay", "-f", "none").stdout
    assert "    tick();\n    tick();\n    /* shop:between() */\n    tick();\n" in shown


@pytest.mark.parametrize("port, hooks", [(THUMB, "-P ."), (THUMB, "-P main"), (ARM, "-P .")], ids=str)
def test_hard_probes_on_arm(port, hooks):
    program = port.build("ports/probes_arm.c", "-O2", *probe_flags())
    result = port.record("--no-libcall", *hooks.split(), "-E", "hard:.*;hard:wide@arg4/s", program)
    assert result.stdout == port.run(program).stdout == "93 7\n" and "cannot be hooked" not in result.stderr
    assert fired() == [
        "hard:registers(12, 13, 9, 5)", 'hard:wide(-5000000000, 6000000000, 1.500000, "text", -7000000000)',
        *["hard:one()", "hard:two()", "hard:three()"] * 2, "hard:turn(2)", "hard:turn(1)", "hard:hemmed_in()"]


def test_probes_alone_and_under_filters():
    program = build("probes.c", "-O2")
    live = tracer("live", "--force", "--no-libcall", "-f", "none", *EVENTS, program).stdout
    assert live == OUTPUT + "".join(f"/* {probe} */\n" for probe in FIRED)
    for _ in range(2):  # the second has its plan from the cache
        tracer("record", *EVENTS, program)
        assert fired("-F", "loop") == FIRED[5:8] and fired("--no-event") == []
    tracer("record", "-E", "shop:first", program)
    assert fired() == FIRED[:1] and "shop:first()" in tracer("dump", "--chrome").stdout


def test_probes_of_a_library_that_is_opened_later():
    build("probes.c", "-O2", "-shared", "-fPIC", output="libshop.so")
    program = build_text("""#include <dlfcn.h>
        int main(void) { return ((int (*)(void))dlsym(dlopen("./libshop.so", RTLD_NOW), "main"))(); }""", "-pg")
    assert tracer("record", *EVENTS, program).stdout == OUTPUT and fired() == FIRED
    assert "shop:loop(i64)\n" in tracer("record", "--list-event", "./libshop.so").stdout


def test_attaching_raises_a_semaphore_and_detaching_lowers_it():
    program = build_text("""#define _SDT_HAS_SEMAPHORES 1
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/sdt.h>
        volatile unsigned short shop_line_semaphore __attribute__((section(".probes")));
        int main(void) {
            for (char line[9]; puts("done"), fflush(stdout), fgets(line, sizeof(line), stdin);) {
                if (shop_line_semaphore != atoi(line))
                    return 1;
                STAP_PROBE1(shop, line, line);
            }
        }""", "-O2")
    with service(program) as server:
        with attached(server.pid, "-E", "shop:line@arg1/s"):
            server.ask("1")
        server.ask("0")
    assert fired() == [r'shop:line("1\n")']


def test_an_argument_whose_symbol_is_gone_is_not_made_up():
    run("strip", build("probes.c", "-O2"))
    tracer("record", "-E", "shop:memory", "./prog")
    assert fired() == ["shop:memory(20, 40, ?, ?)"]


def test_every_register_and_flag_survives_a_probe():
    registers = "rax rbx rcx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
    load = "".join(f"mov ${i}, %%{name}; " for i, name in enumerate(registers))
    add = "".join(f"adc %%{name}, %%rax; " for name in registers[1:])
    program = build_text(f"""#include <sys/sdt.h>
        int main(void) {{
            long sum;
            __asm__ volatile("{load} stc\\n" STAP_PROBE_ASM(shop, raw, 8@%%r15 -1@%%r8b 2@%%dx)
                             "{add}" : "=a"(sum) : : {", ".join(f'"{name}"' for name in registers[1:])});
            return sum != 1 + {sum(range(len(registers)))};
        }}""", "-O2")
    tracer("record", "-E", "shop:raw", program)
    assert fired() == ["shop:raw(13, 6, 3)"]


def test_listing_and_mistakes():
    program = build("probes.c", "-O2")
    listed = tracer("--list-event", program).stdout.splitlines()
    assert listed[0] == "linux:schedule" and "shop:kinds(i8, u16, i32, u64, i32)" in listed
    assert not Path("tracer.data").exists()
    assert "did you mean shop:kinds" in tracer("record", "-E", "shop:kind", program).stderr
    assert "arg1 to arg12" in refusal("record", "-E", "shop:kinds@retval", program)
    assert "--mode=trace" in refusal("record", "--mode=profile", "-E", "shop:kinds", program)


def test_damaged_notes_do_no_harm():
    image = build("probes.c", "-O2").read_bytes()
    start = image.index(b"stapsdt\0") - 12
    generator = random.Random(1)
    for _ in range(12):
        damaged = bytearray(image)
        for _ in range(6):
            damaged[start + generator.randrange(600)] = generator.choice(b"\0\xff(%@$-+,9 ")
        Path("prog").write_bytes(damaged)
        tracer("--list-event", "./prog")
        assert tracer("record", "--cache-size=0", "-E", ".", "./prog").stdout.startswith("18 ")


@pytest.mark.stress
def test_debians_python():
    Path("script.py").write_text("import gc\ndef work(): gc.collect()\nwork()\n")
    result = tracer("record", "--force", "--no-libcall", "-E", "python:gc__.*;python:import.*start@arg1/s",
                    "-E", "python:function__.*@arg1/s,arg2/s", "/usr/bin/python3", "script.py")
    assert "cannot be hooked" not in result.stderr
    assert re.search(r'import__find__load__start\("gc"\).* python:gc__start\(2\) python:gc__done\(\d+\) '
                     r'python:function__return\("\S*script.py", "work", 2\)', " ".join(fired()))


@pytest.mark.stress
def test_debians_postgresql(public):
    programs, as_user, home = make_postgresql_cluster()
    server = ["-h", home, "-p", "5432", "-U", "tester"]
    query = f"select length('{'x' * 3000}')"
    command = [TRACER, "record", public, "--force", "--no-libcall", "--max-string=4K", "-E", "postgresql:.*",
               "-E", "postgresql:query__(start|done)@arg1/s", "--", *as_user, programs / "postgres",
               "-D", home / "data", "-k", home, "-p", "5432", "-c", "listen_addresses="]
    with open("log", "w") as log, subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as recorder:
        try:
            wait_for(lambda: run(programs / "pg_isready", *server, status=None).returncode == 0)
            assert run(programs / "psql", *server, "-Atc", query, "postgres").stdout == "3000\n"
        finally:
            recorder.terminate()
    assert "cannot be hooked" not in Path("log").read_text()
    probes = fired()
    start, done = (probes.index(f'postgresql:query__{name}("{query}")') for name in ("start", "done"))
    assert {"postgresql:query__plan__start()", "postgresql:query__execute__done()"} < set(probes[start:done])
    assert any(probe.startswith("postgresql:checkpoint__done(") for probe in probes[done:])
