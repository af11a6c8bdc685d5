"""tracer view, in real browsers. Firefox takes the same paths as Chromium, under make stress."""

import csv
import re
from pathlib import Path

import pytest
from attaching import attached, service
from browser import BROWSERS
from page import WIDE, Embedded, Page, serving
from selenium.webdriver import Keys
from support import build, build_text, call_counts, refusal, tracer, wait_for
from viewing import (ODD_NAMES, QUIET, record_many_calls, record_odd_names, record_paths,
                     record_recursion, report)

PARSER = "compiler::frontend::DeclarationParser::"
MEASURED = "--times=measured"
TOKEN = "compiler::frontend::Token::"


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.stress)])
def browser(request):
    with BROWSERS[request.param]() as started:
        yield started


@pytest.fixture
def page(browser):
    browser.resize(*WIDE)
    browser.prefer("light")
    yield Page(browser)
    assert browser.errors() == []


def record_layers():
    tracer("record", "--no-event", build("layers.cc", "-pg", "-std=c++17"))


def record_workers(*options):
    tracer("record", "-A", "handle_request@arg1", "-R", "handle_request@retval", *options,
           build("stalled_workers.c", "-pg"))


def nanoseconds(text):
    number, unit = text.split()
    return float(number) * {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}[unit]


def test_by_mouse(page):
    record_paths(arguments=["spawn"])
    page.open()
    assert page.texts("[role=tab]") == ["Flame graph", "Timeline", "Bottom up"]
    assert 0 < page.share("top") < 1
    page.click(page.boxes("top")[0])
    assert page.share("top") == 1 and page.text("#detail-name") == page.selected_row() == "top"
    assert [row[0] for row in page.table("callers")] == ["main"]
    assert sorted(row[0] for row in page.table("callees")) == ["leaf", "mid"]
    page.click("#reset")
    assert page.share("top") < 1

    page.click("#function-columns button", "Calls")
    assert page.rows()[:2] == ["leaf", "rec"]
    page.click("#function-rows .name")
    assert sorted(row[:2] for row in page.table("callers")) == [["deep", "6"], ["rec", "9"], ["top", "2"]]
    page.click("#callers button", "deep")
    assert page.text("#detail-name") == page.selected_row() == "deep"
    page.click("#function-columns button", "Function")
    assert page.rows() == sorted(report(MEASURED))

    page.click("#timeline-tab")
    whole, slow = page.span(), page.boxes("slow")[0]
    page.click(slow)
    assert page.selected_row() == "slow" and "prog [" in page.text("#status") and page.span() == whole
    x, y = 500, slow["at"][1]
    page.mouse((x - 50, y), "down", (x, y), (x + 50, y), "up", holding=Keys.SHIFT)
    assert page.span() == pytest.approx(whole * 100 / page.value("currentChart().stage.width"), rel=0.02)
    start = page.value("state.from")
    page.mouse((x, y), "down", (x - 20, y), (x - 100, y), "up")
    assert page.value("state.from") > start
    page.click("#reset")
    page.zoom_by_wheel(x, y)
    wait_for(lambda: page.span() < 0.6 * whole, 10)
    page.click("#reset")
    page.click(slow, times=2)
    assert page.share("slow") == pytest.approx(1 / 1.1, abs=0.02)


def test_by_keyboard(page):
    record_paths()
    page.open()
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert sorted((page.share("top"), page.share("side"))) == [0, 1]
    page.press(Keys.ESCAPE)
    assert page.share("top") > 0

    page.press("2")
    whole = page.span()
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.text("#detail-name") == "side" and page.span() < whole
    page.press(Keys.ESCAPE, "/", "d", Keys.ENTER, Keys.DOWN)
    assert page.span() == whole and page.selected_row() == page.rows()[1]
    page.press("/", Keys.ESCAPE)
    assert len(page.rows()) == 8


def test_keys_work_wherever_the_focus_is(page):
    record_paths()
    page.open()
    page.click("#timeline-tab")
    for target in ("#timeline-tab", "#theme", "#function-rows .name", "#detail-name", "#title"):
        before = page.span()
        page.click(target)
        page.press("w")
        assert page.span() == pytest.approx(before / 2, abs=1), target
    zoomed = page.span()
    page.press("?")
    page.click("#keys dd")
    page.press("s", Keys.ESCAPE)
    assert not page.shows("#keys") and page.span() == zoomed


def test_finds_the_slow_request(page):
    record_workers()
    page.open()
    page.click("#function-columns button", "Slowest")
    page.click("#function-rows .name", "handle_request")
    slowest = page.table("slowest")
    assert slowest[0][0] == "(1377) = 200" and nanoseconds(slowest[0][2]) >= 500e6
    assert sorted(row[0] for row in slowest[1:4]) == ["(1378) = 404", "(1379) = 200", "(1380) = 404"]
    assert nanoseconds(re.search(r"median ≈ (\S+ \S+)", page.text("#percentiles"))[1]) < 1e6
    bars = page.value("[...document.querySelectorAll('.histogram button')].map((bar) => bar.title)")
    assert sum(int(bar.split()[0].replace(",", "")) for bar in bars) == 4000

    page.click("#slowest button")
    [call] = {box["label"]: box for box in page.boxes("handle_request") if box["share"] > 0.8}.values()
    assert call["label"] == "handle_request(1377) = 200" and page.share("flush_log") > 0.1
    title, duration, start, thread = page.tooltip(call)
    assert title == call["label"] and "× its median" in duration and thread.startswith("worker-1 [")
    assert nanoseconds(start.removeprefix("starts at ")) == pytest.approx(page.value("state.call.start"), abs=0.5)
    page.press("n")
    assert page.text("#step-place") == "2 of 5 slowest calls" and slowest[1][0] in page.text("#status")
    page.click(".histogram button")
    assert page.span() < 1e6 and re.match(r"handle_request\(\d+\) = ", page.text("#status"))


def test_threads_keep_their_names_in_sight(page):
    record_workers()
    page.open(address="#tab=timeline")
    page.press("z")
    names = [re.sub(r" \[\d+\]| · [\d,]+ calls", "", heading) for heading in page.headings()]
    assert sorted(names) == ["prog · main", *(f"worker-{n} · worker" for n in range(4))]

    record_layers()
    page.open(address="#tab=timeline")
    page.value("void (currentChart().stage.scroller.scrollTop = 500)")
    wait_for(lambda: not page.boxes("main"))
    assert [box["y"] for box in page.boxes("") if box["heading"]] == [0]


def test_of_many_threads_only_those_in_the_range_are_shown(page):
    tracer("record", *QUIET, build_text("""
        #include <pthread.h>
        void *job(void *unused) { return unused; }
        int main(void) {
            for (pthread_t thread, count = 0; count < 100; count++)
                pthread_create(&thread, 0, job, 0), pthread_join(thread, 0);
        }""", "-pg"))
    page.open(address="#tab=timeline")
    last = page.value("trace.threads.at(-1)")
    page.value("change(showingRange(given[0], 20))", last["from"])
    page.settle()
    assert page.text("#span").endswith("2 of 101 threads") and page.share("job") > 0.2
    assert f"[{last['tid']}] · job" in page.headings()[1]


def test_search_is_text_unless_asked(page):
    record_layers()
    page.open()
    for text, names in (("operator()", [TOKEN + "operator()"]), ("operator+", [TOKEN + "operator+"]),
                        (" main ", ["main"]), ("MAIN", []), ("^s.*d$", [])):
        page.search(text)
        assert page.rows() == names and page.text("#matches").startswith(f"{len(names)} function")
    assert "switch .* on" in page.text("#no-rows")
    page.click("#regex")
    assert page.rows() == ["scattered"]
    page.search("operator(")
    assert "no regular expression" in page.text("#no-rows")


def test_goes_to_a_function_too_narrow_to_draw(page):
    record_layers()
    page.open()
    assert page.share("scattered") < 0.01
    page.search("scattered")
    page.click("#function-rows .name")
    callers = set()
    for step in (1, 2, 3):
        assert page.text("#step-place") == f"{step} of 3 frames" and page.share("scattered") > 0.05
        own = max(page.boxes("scattered"), key=lambda box: box["width"])
        callers |= {box["name"] for box in page.boxes() if box["y"] == own["y"] - 18 and
                    box["x"] <= own["x"] + 2 < box["x"] + box["width"]}
        page.click("#next")
    assert callers == {"main", PARSER + "parseQualifiedName", PARSER + "parseParameterList"}

    page.click("#bottom-up-tab")
    [own] = page.boxes("scattered")
    assert own["share"] == 1
    assert {box["name"] for box in page.boxes() if box["y"] == own["y"] + 18} - {""} <= callers
    assert page.share(PARSER + "parseParameterList") > 0


def test_one_selection_even_far_down_the_table(page):
    functions = "".join(f"void f{n}(void) {{}}\n" for n in range(300))
    calls = "".join(f"f{n}();" for n in range(300))
    tracer("record", *QUIET, build_text(f"{functions} int main(void) {{ {calls} }}", "-pg"))
    page.open(address="#sort=name")
    assert "main" not in page.rows()
    page.click(page.boxes("main")[0])
    assert page.selected_row() == "main"
    page.press("f", Keys.UP)
    assert page.selected_row() == page.text("#detail-name") == "f99" and page.share("f99") > 0.05
    page.search("f1")
    page.click(page.boxes("main")[0])
    assert page.selected_row() == "main"


def test_the_address_holds_the_view(page):
    def view():
        return {"tab": page.text("[role=tab][aria-selected=true]"), "span": page.text("#span"),
                "search": page.value("byId('search').value"), "rows": page.rows(), "row": page.selected_row(),
                "theme": page.value("document.documentElement.dataset.theme"), "boxes": page.boxes()}
    record_paths()
    page.open()
    views = [view()]
    for action in (lambda: page.click(page.boxes("top")[0]), lambda: page.click("#timeline-tab"),
                   lambda: page.click(page.boxes("slow")[0]), lambda: page.press("www"),
                   lambda: page.click("#function-columns button", "Calls"), lambda: page.press("t"),
                   lambda: page.press("/", "l")):
        action()
        views.append(view())
        assert views[-1] != views[-2]
    address = page.value("location.href")
    page.browser.refresh()
    page.settle()
    assert view() == views[-1]
    for earlier in reversed(views[:-1]):
        page.browser.back()
        page.settle()
        assert view() == earlier
    page.visit(address)
    assert view() == views[-1]
    page.visit(address.split("#")[0] + "#tab=timeline&function=none&call=9-9-x&from=1e99&span=7&flame=999&sort=?")
    assert page.span() == 20 and len(page.rows()) == 8


def zoom_to_short_calls(page):
    """Checks that a stretch from the middle of the run shows the calls that replay prints."""
    start, span = page.value("trace.to") // 2, 30_000
    while not (entries := re.findall(r"\| +(\w+)\(\)", tracer("replay", "--no-merge", "-r",
                                                               f"{start}ns~{start + span}ns").stdout)):
        start += span
    page.visit(page.value("location.href").split("#")[0] + f"#tab=timeline&from={start}&span={span}")
    assert page.headings()[0].endswith(f" · {len(entries)} call" + "s" * (len(entries) > 1))
    assert page.text("#span").startswith("30.000 µs from ") and not page.shows("#notice")
    page.press(Keys.DOWN * 3, Keys.RIGHT, Keys.ENTER)
    assert page.text("#detail-name") in ("inner", "outer") and page.share(page.text("#detail-name")) > 0.4


def test_zooming_reaches_every_call(page):
    record_many_calls(12_000)
    page.open()
    assert page.text("#notes") == ""
    zoom_to_short_calls(page)
    brief = min(Embedded().calls_of(0), key=lambda call: call[1] - call[0])[0]

    with serving("--no-open") as address:
        page.visit(address)
        zoom_to_short_calls(page)
        page.visit(f"{address}#tab=bottom-up&from={brief}&span=500")
    page.press("2")
    assert "the server has stopped" in page.text("#notice")
    page.browser.get("about:blank")
    assert all("/calls?" in error for error in page.browser.errors())

    page.open("--max-size", "1", address=f"#tab=timeline&from={brief}&span=500")
    assert "--serve" in page.text("#notes") and "about" in page.headings()[0]
    option, limits = page.texts("#notice code")[1].split()
    page.open(option, limits, address="#tab=timeline")
    assert page.span() == 500 and not page.shows("#notice")


def test_a_deep_zoom_folds_its_callers(page):
    record_layers()
    page.open(address="#tab=timeline")
    page.search("parseParameterList")
    page.click("#function-rows button")
    page.click("#zoom-out")
    names = [box["name"] for box in page.boxes()]
    assert "scattered" in names and "main" not in names and page.value("currentChart().stage.top") == 0
    span = page.span()
    page.click("#zoom-in")
    assert page.span() == pytest.approx(max(span / 2, 20), abs=1)
    page.click(next(box for box in page.boxes("") if box["isFold"]))
    assert page.share("main") == 1


def test_a_range_fills_the_timeline_and_is_marked(page):
    record_paths()
    page.open("-r", "5ms~6ms", address="#tab=timeline")
    assert page.span() == 1e6 and page.share("slow") == 1 and page.texts("#figures dd")[0] == "1.000 ms"
    assert re.fullmatch(r"5 ms to 6 ms of [\d.]+ ms · -r 5ms~6ms", page.text("#part")) and page.shows("#part")
    assert "began before the range" in page.tooltip(page.boxes("slow")[0])
    page.open()
    assert not page.shows("#part")


def test_the_ruler_shows_only_whole_labels(page):
    record_paths()
    page.open("-r", "1ms~2010us", address="#tab=timeline")
    overhangs = page.value("""{
        const holder = document.createElement("div"), draw = timeRuler(holder), overhangs = [];
        const pen = holder.firstChild.getContext("2d");
        for (let width = 300; width < 1400; width += 50) {
            pen.fillText = (text, x) => overhangs.push(x + pen.measureText(text).width - width);
            draw(width);
        }
        return overhangs;
    }""")
    assert len(overhangs) > 40 and max(overhangs) <= 0


@pytest.mark.parametrize("options, reason", [
    (("-F", "slwo"), "slow"), (("-t", "5s"), "-t 5s"), (("-r", "8s~9s"), "outside the trace"),
    (("--tid", "1"), "matches no thread")])
def test_an_empty_selection_says_why(page, options, reason):
    record_paths()
    page.open(*options)
    assert page.shows("#empty") and not page.shows("main")
    assert f"none passes {' '.join(options)}" in page.text("#empty") and reason in page.text("#empty")
    page.press("w", "f", "1", Keys.DOWN, "/", Keys.ENTER)


def test_recursion_counts_once_among_callers_and_callees(page):
    record_layers()
    name = PARSER + "parseExternalDeclaration"
    page.open(address=f"#function={name}")
    row = report(MEASURED)[name]
    callers, callees = ([time for *_, time in page.table(part)] for part in ("callers", "callees"))
    assert callers[1:] == ["recursive"] * 2 and nanoseconds(callers[0]) == pytest.approx(row.total, rel=1e-3)
    assert sum(map(nanoseconds, callees)) + row.self == pytest.approx(row.total, rel=1e-3)


def test_sums_are_own_times_and_single_calls_the_clocks(page):
    tracer("record", "-A", "handle_request@arg1", build("stalled_workers.c", "-pg"), events=True)
    page.open(times="own", address="#function=flush_log")
    assert Embedded().rows() == report() and "own CPU time" in page.text("#notes")
    assert nanoseconds(page.texts("#detail dd")[0]) < 50e6 and nanoseconds(page.table("slowest")[0][2]) >= 200e6
    assert "linux:schedule" not in page.rows()
    page.click("#slowest button")
    page.click(max(page.boxes("linux:schedule"), key=lambda box: (box["share"] < 1, box["share"])))
    assert page.selected_row() == "linux:schedule" and page.table("slowest")


def test_a_call_that_was_open_on_attaching(page):
    with service(build("attach/service.c", "-O2")) as server, attached(server.pid):
        server.ask("slow 20")
    page.open(address="#function=serve")
    assert page.texts("#detail dd")[2] == "uncounted" and page.share("serve") > 0.9


@pytest.mark.parametrize("mode", ["trace", pytest.param("profile", marks=pytest.mark.stress)])
def test_source_lines_with_their_time(page, mode):
    tracer("record", "--mode", mode, build_text("""static volatile int sink;
        void once(void) {}
        void churn(void) {
            for (int i = 0; i < 10000000; i++) sink = i;
            for (int i = 0; i < 90000000; i++) sink = i; /* </script><b> */
        }
        int main(void) { churn(); once(); }""", "-pg"), events=True)
    annotated = tracer("annotate", "churn", status=None)
    if annotated.returncode:
        pytest.skip(annotated.stderr)
    page.open(times="own")
    page.click("#detail button", "time by line")
    share, _, number, text = page.texts("#source [aria-current] td")
    assert number == "5" and text.endswith("sink = i; /* </script><b> */") and page.texts("b") == []
    assert float(share[:-1]) == pytest.approx(float(re.search(r"([\d.]+)%.* 5  ", annotated.stdout)[1]), abs=0.11)
    page.press("n")
    assert page.texts("#source [aria-current] td")[2] == "4"
    page.click("#function-rows .name", "once")
    assert "No sample fell" in page.text("#source")
    assert "--no-source" in tracer("view", "--no-open").stderr
    tracer("view", "--no-open", "--no-source")
    assert "lines" not in Embedded().json


def test_who_held_the_lock(page):
    record_workers("--locks")
    page.open(address="#tab=locks")
    lock, holder, *_ = page.table("held-locks")
    expected = list(csv.reader(tracer("report", "--locks", "--format", "csv").stdout.splitlines()))[1]
    assert lock[0] == expected[-1] == "mutex table_lock" and lock[2].replace(",", "") == expected[1]
    assert holder[0].startswith("held by worker > handle_request > update")

    page.click("#held-locks button")
    page.press("z")
    assert any(box["label"] == "holds mutex table_lock" for box in page.boxes(""))
    wait = next(box for box in page.boxes("") if "held by worker-1 [" in box["label"] and box["share"] > 0.5)
    assert "meanwhile in worker > handle_request(1377) = 200 > update > flush_log" in page.tooltip(wait)[2]
    blocked = next(box for box in page.boxes("handle_request") if "(1378)" in box["label"])
    assert any(line.startswith("held by worker-1 [") for line in page.tooltip(blocked))
    page.click(wait)
    assert page.text("#status").startswith("flush_log · ") and "worker-1 [" in page.text("#status")


@pytest.mark.parametrize("mode", ["trace", pytest.param("profile", marks=pytest.mark.stress)])
def test_comparison_of_two_recordings(page, mode):
    for directory, checks, last in (("old.data", 1, "retired"), ("tracer.data", 4, "added")):
        tracer("record", *QUIET, "--mode", mode, "-d", directory, build_text(f"""
            void check(void) {{}}
            void {last}(void) {{}}
            void steady(void) {{}}
            void compare(void) {{ for (int i = 0; i < {checks}; i++) check(); }}
            int main(void) {{ for (int i = 0; i < 100; i++) compare(), steady(), {last}(); }}""", "-pg"))
    page.open("--base", "old.data")
    printed = tracer("diff", "old.data", "tracer.data").stdout.strip().split("\n", 1)
    assert [page.text("#changes summary"), page.text("#changes pre")] == [printed[0], printed[1].strip()]
    assert page.rows()[0] == "check" and "+300" in page.texts("#function-rows .rise")
    for name, change in (("check", "100 → 400 (+300.0%)"), ("retired", "100 → 0 (gone)"),
                         ("added", "0 → 100 (new)"), ("steady", "100, unchanged")):
        assert page.tooltip(page.boxes(name)[0]) == [name, f"calls: {change}"]
    assert len({page.boxes(name)[0]["fill"] for name in ("added", "retired", "steady")}) == 3
    page.click(".cause button", "compare")
    assert page.selected_row() == "compare"
    page.click("#function-rows .name", "retired")
    assert page.texts("#detail-change p")[0] == "calls: 100 → 0 (gone)"
    assert "--base" in refusal("view", "--metric", "time") and "-D 1" in refusal("view", "--base", "old.data", "-D", 1)


def test_narrow_window(page):
    record_layers()
    page.browser.resize(390, 800)
    page.open(address=f"#function={PARSER}parseExternalDeclaration")
    for tab in ("#timeline-tab", "#bottom-up-tab", "#flame-tab"):
        page.click(tab)
        assert page.value("innerWidth") == 390
        assert page.value("""[document.documentElement, ...document.querySelectorAll(".card")]
                             .filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.id)""") == []
    labels = {box["label"] for box in page.boxes(PARSER + "parseExternalDeclaration") if box["share"] > 0.6}
    assert labels and all(label.endswith("parseExternalDeclaration") for label in labels)
    assert page.value("""[...document.querySelectorAll("#function-rows .own")]
                         .filter((own) => own.scrollWidth > own.clientWidth).length""") == 0


CONTRASTS = """{
    const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    function luminance(color) {
        pen.fillStyle = color;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
            .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    }
    const { hued, changed, ...named } = frameStyles();
    const all = [...Array(200).keys()].flatMap((hue) => (hue < 44 || hue >= 150 ? [hued(hue, 0), hued(hue, 6)] : []));
    const changes = [4, 212].flatMap((hue) => [changed(hue, 0), changed(hue, 1)]);
    return [...all, ...changes, ...Object.values(named), ...currentChart().stage.boxes.filter((box) => box.label)]
        .map(({ fill, ink }) => luminance(fill) / luminance(ink)).map((ratio) => Math.max(ratio, 1 / ratio));
}"""


def test_light_and_dark(page):
    def is_dark():
        return int(re.search(r"\d+", page.value("getComputedStyle(document.body).backgroundColor"))[0]) < 128
    record_layers()
    for scheme in ("dark", "light"):
        page.browser.prefer(scheme)
        page.open(address="#search=Linkage&function=main")
        assert is_dark() == (scheme == "dark") and min(page.value(CONTRASTS)) >= 4.5
        fills = {name: page.boxes(PARSER + name)[0]["fill"] for name in ("parseLinkageBlock", "parseNamespaceBody")}
        assert len(set(fills.values())) == 2
        page.press("t")
        assert is_dark() != (scheme == "dark")


def test_warnings_are_on_the_page_too(page):
    record_paths()
    page.open("-N", "slwo")
    [warning] = page.texts("#notes .warning")
    assert "slwo" in warning and warning in tracer("report", "-N", "slwo").stderr


def test_names_stay_text(page):
    record_odd_names()
    page.open("-N", "<b>\x1b")
    assert page.text("#title") == 'a "<b>' and "<b>\\x1b" in page.text("#part")
    page.press("2")
    for name in ODD_NAMES.values():
        assert page.tooltip(page.boxes(name)[0])[0] == name
    page.press("/", "(1", Keys.ENTER)
    page.browser.refresh()
    page.settle()
    assert page.rows() == [page.selected_row()] == ["(1) *a*"]
    assert page.texts("img, b") == [] and len(page.texts("body script:not([type])")) == 1


def test_deep_recursion(page):
    record_recursion(100_000)
    page.open()
    assert "folds recursion" in page.text("#notes") and Embedded().rows() == report(MEASURED)
    for tab in "132":
        page.press(tab)
        page.press(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    page.press("/", "bottom", Keys.ENTER, "n")
    assert page.rows() == ["bottom"] and page.share("bottom") > 0.4


@pytest.mark.parametrize("mode", ["trace", "first"])
def test_pages_before_and_after_an_order(page, mode):
    """Eight small functions that run, each between two large ones that do not."""
    functions = "".join(f'void hot{n}(void) {{}}\nvoid cold{n}(void) {{ __asm__(".skip 16000, 0x90"); }}\n'
                        for n in range(8))
    calls = "".join(f"hot{n}();" for n in range(8))
    program = build_text(f"{functions} int main(void) {{ {calls} }}", "-pg", "-ffunction-sections")
    tracer("record", *QUIET, "--mode", mode, program)
    tracer("order", "-o", "order.txt")
    page.open("--order", "order.txt")
    page.click("#pages-tab")
    page.press(Keys.RIGHT)
    assert page.texts("figcaption strong") == ["As linked: 9 pages touched",
                                               "With the order: 1 page touched"]
    assert page.text("#status").startswith("page 0")
    Path("order.txt").write_text("stranger\n")
    assert "names no function" in tracer("view", "--order", "order.txt", status=1).stderr


@pytest.mark.parametrize("option", ["--mode=profile", "--clock=none"])
def test_a_table_and_no_charts(page, option):
    record_paths(option)
    page.open()
    assert {name: row.calls for name, row in Embedded().rows().items()} == call_counts()
    assert option == "--clock=none" or Embedded().rows() == report(MEASURED)
    assert not page.shows("#charts")
    page.press("1", "t", "n", Keys.ESCAPE, "f", Keys.DOWN)
    assert "--mode=trace" in page.text("#notes") and page.selected_row() == page.rows()[0]


# Debian has no Mermaid. This makes what it does of a node: an element of that class and id.
MERMAID = """window.mermaid = { initialize() {}, render: async (id, text) => ({ svg: Array.from(
    new Map(Array.from(text.matchAll(/(\\w+)\\["(.*?)"\\]/g), match => [match[1], match[2]])),
    ([id, name]) => `<p class="node" id="flowchart-${id}-0">${name}</p>`).join("") }) };"""


def test_mermaid_page_narrows_the_graph(browser):
    record_paths(quiet=["--no-event"])
    Path("mermaid.js").write_text(MERMAID)
    text = tracer("dump", "--mermaid").stdout
    Path("page.html").write_text(re.sub(r'src="https:[^"]*"', 'src="mermaid.js"', text))
    page = Page(browser)
    page.settle = lambda: None

    def shows(*names):
        wait_for(lambda: page.texts("#chart .node") == list(names))
    browser.get(Path("page.html").resolve().as_uri())
    wait_for(lambda: page.texts(".node"))
    page.click(".node", "mid")
    shows("mid", "deep", "leaf", "slow", "usleep")
    page.click("#depth")
    page.press("1")
    shows("mid", "deep", "slow")
    page.click("#whole")
    shows("prog", "#95;#95;monstartup", "#95;#95;cxa#95;atexit", "main")
