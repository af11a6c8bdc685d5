"""report: its layouts against uftrace's, and what it adds."""

import csv
import re
import shlex

import pytest
from support import build_text, call_counts, refusal, run, tracer, wait_for


def table(*options):
    """The rows of a CSV report, each a dict by title."""
    text = tracer("report", "--format", "csv", *options).stdout
    assert text.startswith("#")
    return list(csv.DictReader(text[1:].splitlines()))


def numbers(*options):
    """The cells of each function's row."""
    return {row.pop("Function"): [int(cell) for cell in row.values()] for row in table(*options)}


def uftrace_report(*options):
    return run("uftrace", "report", "--no-pager", *options).stdout


def test_layouts_are_uftraces(scripted):
    run("uftrace", "record", "--no-event", "--srcline", scripted, "aab.z..cp.qd..")
    for options in (
        [], ["-f", "all"], ["-f", "none"], ["-f", "+size"], ["-f", "call,total-max"], ["-s", "call,self"],
        ["-s", "func"], ["-s", "size"], ["--avg-total"], ["--avg-self", "-s", "max"], ["--srcline"],
        ["--task"], ["--task", "-f", "tid,func"], ["--color=yes"],
    ):  # fmt: skip
        assert tracer("report", "-d", "uftrace.data", *options).stdout == uftrace_report(*options), options


def test_diff_is_uftraces_but_for_its_inverted_signs(scripted):
    def record_with_no_tie():
        """uftrace's order of a gain and an equal loss is an accident."""
        run("uftrace", "record", "--no-event", "-d", "base", scripted, "az.b.c.")
        run("uftrace", "record", "--no-event", "-d", "other", scripted, "azz.b.b.d.")
        rows = numbers("-d", "base", "--diff", "other").values()
        return all(len({abs(row[column]) for row in rows}) == len(rows) for column in (0, 1))

    wait_for(record_with_no_tie)
    for options in ([], ["--diff-policy", "full"], ["--diff-policy", "no-abs", "-s", "self"],
                    ["--diff-policy", "percent", "-f", "total,call", "-s", "func"],
                    ["--diff-policy", "full,percent", "--sort-column", "0", "-s", "total,func"]):
        options = ["-d", "base", "--diff", "other", *options]
        wanted = re.sub(r"\033\[\d+m", "", uftrace_report("--color=yes", *options))
        assert tracer("report", *options).stdout == wanted.replace("# uftrace", "# tracer"), options
    change = numbers("-d", "base", "--diff", "other")
    assert change["dog"][0] > 0 > change["cat"][0] and change["bee"][2] == 1


def test_overloads_share_a_row_until_fully_demangled():
    program = build_text("int add(double x) { return x; }\nint add(int x) { return add(x + 0.5); }\n"
                         "int main() { return add(0); }", "-pg", name="prog.cc")
    for mode in ("trace", "profile"):
        tracer("record", "--mode", mode, program)
        merged, apart = numbers(), numbers("--demangle", "full")
        assert merged["add"][2] == 2 and apart["add(double)"][2] == 1
        assert merged["add"][0] == apart["add(int)"][0] <= merged["main"][0]


def test_names_stay_text_in_csv():
    program = build_text("void odd(void) {}\nint main(void) { odd(); }", "-pg")
    run("objcopy", "--redefine-sym", 'odd=@SUM(1,"2")\033[2J', program)
    tracer("record", program)
    assert numbers()['\'@SUM(1,"2")\\x1b[2J'][2] == 1
    assert "\033" not in tracer("report").stdout + tracer("replay").stdout


def test_percentiles_and_the_slowest_calls(scripted):
    tracer("record", scripted, "a." * 97 + "az." * 3)
    slowest = table("--slowest", "ant", "--top", "100")
    times = sorted(int(row["Total time"]) for row in slowest)
    assert [int(row["Total time"]) for row in slowest] == times[::-1]
    assert numbers("--times=measured", "-f", "total-max,p50,p90,p99")["ant"] == [times[99], times[49], times[89], times[98]]
    assert times[97] >= 2_000_000

    result = tracer("report", "--slowest", "^a.t$")
    assert result.stdout.count(" ant\n") == 10
    command = shlex.split(result.stderr.split("slowest: tracer ")[1])
    assert command[-1] == slowest[0]["Range"]
    assert tracer(*command).stdout.count("ant()") == 1
    assert "did you mean ant" in tracer("report", "--slowest", "atn").stderr


def test_inputs_are_weighted_and_profiles_join_in(scripted):
    tracer("record", "-d", "one", scripted, "a.a.b.")
    tracer("record", "-d", "two", "--mode", "profile", scripted, "a.c.")
    counts = call_counts("-d", "one", "--weight", "10", "-d", "two", "--no-libcall", "-H", "main")
    assert counts == {"ant": 12, "bee": 1, "cat": 10}
    assert "--mode=trace" in refusal("report", "-d", "two", "-F", "ant")
    assert "--mode=trace" in refusal("report", "-d", "two", "-f", "p99")
    assert "none follows" in refusal("report", "-d", "one", "--weight", "2")


def test_advice_can_be_followed(scripted):
    tracer("record", scripted, "b" + "a." * 30000 + "z.")
    advice = tracer("report", "--advise").stdout
    assert re.search(r"30000 .* ant\n", advice) and "save about" in advice
    tracer("record", *shlex.split(advice.splitlines()[-1]), scripted, "b" + "a." * 30000 + "z.")
    assert "ant" not in call_counts() and call_counts()["bee"] == 1
    assert tracer("report", "--advise").stdout.startswith("No function")


def test_compensation_lowers_self_times(scripted):
    tracer("record", scripted, "b" + "a." * 1000 + ".")
    plain, compensated = numbers("--times=measured"), numbers("--compensate")
    assert compensated["bee"][1] < plain["bee"][1] and compensated["ant"][1] < plain["ant"][1]
    run("uftrace", "record", "--no-event", scripted)
    assert "hooks cost" in refusal("report", "-d", "uftrace.data", "--compensate")


def test_a_trace_with_no_clock_has_counts(scripted):
    tracer("record", "--clock=none", "--no-libcall", scripted, "a.a.")
    assert numbers() == {"ant": [2], "main": [1]}
    assert "no times" in refusal("report", "-f", "self")
    assert "no times" in refusal("replay", "-t", "1us")


def test_bad_options():
    assert "total-avg" in refusal("report", "-f", "bad")
    assert "func" in refusal("report", "-s", "bad")
    assert "choose one" in refusal("report", "--task", "--advise")
    assert "compact" in refusal("report", "--diff-policy", "bad")


@pytest.mark.parametrize("options", [["--avg-total", "--avg-self"], ["--avg-self", "--avg-total"]])
def test_the_two_averages_do_not_go_together(scripted, options):
    run("uftrace", "record", "--no-event", scripted)
    assert "should not be used together" in run("uftrace", "report", *options, status=None).stdout
    assert "do not go together" in refusal("report", "-d", "uftrace.data", *options)
    assert "Self avg" in tracer("report", "--avg-self", "--avg-self").stdout


def test_live_mode_reports_in_csv(scripted):
    shown = tracer("live", "--record", "--report", "--format", "csv", scripted, "a.a.").stdout
    report, replay = tracer("report", "--format", "csv").stdout, tracer("replay").stdout
    assert shown == f"#\n# tracer report\n#\n{report}\n#\n# tracer replay\n#\n{replay}"
    assert ",2,ant\n" in report
