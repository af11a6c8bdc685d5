"""Seeded random call trees under random filters, through Debian's uftrace and through tracer."""

import random
import re

import pytest
from support import run, tracer

NAMES = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]
HEADER = "# DURATION     TID     FUNCTION\n"
TIME = r"(?: {10}|[ \d]{3}\.\d{3} (?:us|ms| s))"


def random_calls(rng, levels):
    steps = [rng.choice("abcdefgh" * 3 + "ppqz") for _ in range(rng.randint(levels // 2, 3))]
    return "".join(step if step in "pz" else f"{step}{random_calls(rng, levels - 1) if levels else ''}."
                   for step in steps)


def random_script(rng):
    """Every function is called, since uftrace drops a pattern that matches nothing."""
    return random_calls(rng, 5) + "".join(f"{letter}." for letter in "abcdefghq") + "pz"


def random_options(rng, timed):
    def function():
        return rng.choice(NAMES + ["compare", "^[a-c]..$", "(dog|eel)", "fox@prog"])

    def trigger(*actions):
        return ["-T", f"{rng.choice(NAMES)}@{rng.choice(actions)}"]

    makers = [
        lambda: ["-F", function()],
        lambda: ["-F", f"{function()};{function()}"],
        lambda: ["-N", function()],
        lambda: ["-H", function()],
        lambda: ["-C", function()],
        lambda: ["-D", str(rng.randint(1, 5))],
        lambda: ["-D", str(rng.randint(1, 5))],
        lambda: ["-Z", "700"],
        lambda: ["--no-libcall"],
        lambda: trigger("depth=1", "depth=2", "depth=3", "filter", "notrace", "hide"),
    ]
    if timed:
        makers += [lambda: ["-t", rng.choice(["300ns", "1us", "1ms"])],
                   lambda: trigger("trace", "time=500ns", "time=1ms")]
    options = [word for maker in rng.sample(makers, rng.randint(1, 4)) for word in maker()]
    if "-D" in options or "@depth" in "".join(options):
        # A library call that is left out uses a level in uftrace's replay, but not in its record.
        return [word for word in options if word != "--no-libcall"]
    return options


def uftrace(*arguments):
    """Its report has a row <0> for some filtered calls, and some empty replays lack the header."""
    output = re.sub(r".*<0>\n", "", run("uftrace", *arguments, "--no-pager").stdout)
    return HEADER if output == "\n" else output


def masked(replay):
    return re.sub(rf"^ {TIME} \[ *\d+\]", "", replay, flags=re.M)


@pytest.mark.parametrize("seed", range(4))
def test_one_trace_reads_the_same_to_the_nanosecond(scripted, seed):
    rng = random.Random(seed)
    run("uftrace", "record", "--no-event", scripted, random_script(rng))
    for _ in range(25):
        options = ["-d", "uftrace.data", *random_options(rng, timed=True)]
        # Its totals are wrong where a filter hides the outer call of a recursion.
        for command in (["replay"], ["report", "-f", "self,call", "-s", "func"]):
            assert tracer(*command, *options).stdout == uftrace(*command, *options), options


@pytest.mark.parametrize("seed", range(100, 104))
def test_filters_mean_at_record_time_what_they_mean_to_uftrace_replay(scripted, seed):
    rng = random.Random(seed)
    script = random_script(rng)
    run("uftrace", "record", "--no-event", scripted, script)
    tracer("record", "--no-event", "-d", "whole", scripted, script)
    for _ in range(12):
        options = random_options(rng, timed=False)
        wanted = masked(uftrace("replay", *options))
        assert masked(tracer("replay", "-d", "whole", *options).stdout) == wanted, options
        tracer("record", "--no-event", *options, scripted, script)
        assert masked(tracer("replay").stdout) == wanted, options


@pytest.mark.parametrize("events", [[], ["--no-event"]])
def test_a_replay_of_no_calls_has_the_header(scripted, events):
    run("uftrace", "record", *events, scripted, "ab.c..d.pz")
    for dropping in ("", "-t 100s", "-C dog", "-C dog -t 100s", "-T .*@time=100s", "-Z 70000", "-r 100s~", "--tid 1"):
        for hiding in ("-N main --no-libcall", "-F bee -N ant", "-H .*", "--disable"):
            options = ["-d", "uftrace.data", "--no-event", *dropping.split(), *hiding.split()]
            assert tracer("replay", *options).stdout.replace("  ELAPSED  ", "") == HEADER, options


@pytest.mark.parametrize("options", ["-T ant@filter -N ant", "-T ant@notrace -F ant -F dog",
                                     "-T ant@depth=1 -F ant@depth=2"])
def test_a_trigger_wins_over_a_later_filter(scripted, options):
    run("uftrace", "record", "--no-event", scripted, "ab.c..d.")
    wanted = uftrace("replay", *options.split())
    assert tracer("replay", "-d", "uftrace.data", *options.split()).stdout == wanted != HEADER
    tracer("record", *options.split(), scripted, "ab.c..d.")
    assert masked(tracer("replay").stdout) == masked(wanted)
