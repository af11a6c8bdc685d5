"""tracer view, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from browser import start_browser
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from support import build_text, refusal, tracer, wait_for
from viewing import (ODD_NAMES, QUIET, Row, record_many_calls, record_odd_names, record_paths,
                     record_recursion, report)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, *options):
        tracer("view", "--no-open", *options)
        self.driver.get(Path("tracer.html").resolve().as_uri())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def rows(self):
        return self.texts("#function-rows td:first-child")

    def frame_share(self, name):
        """The frame's width as a share of the chart's, or 0 if it is not drawn."""
        return self.driver.execute_script("""
            const width = (selector) => document.querySelector(selector)?.getAttribute("width");
            return (width(`#flame g[name=${arguments[0]}] rect`) ?? 0) / width("#flame svg");
            """, name)

    def time_span(self):
        return self.find("#timeline-canvas").get_attribute("aria-label")


@pytest.fixture(scope="module")
def driver():
    with start_browser() as browser:
        yield browser


@pytest.fixture
def page(driver):
    yield Page(driver)
    # Script errors land here, and so would any attempt at the network, which the page's policy bars.
    assert driver.get_log("browser") == []


def embedded_data():
    return json.loads(re.search(r'application/json">(.*?)</script>', Path("tracer.html").read_text())[1])


def embedded_rows():
    table = embedded_data()["functions"]
    return {name: Row(*row)
            for name, *row in zip(table["name"], table["total"], table["self"], table["calls"])}


def test_by_mouse(page):
    record_paths(arguments=["spawn"])
    page.open()
    assert embedded_rows() == report()
    assert not page.find("#pages-tab").is_displayed()

    wait_for(lambda: 0 < page.frame_share("top") < 1)
    page.find("#flame g[name=top] rect").click()
    wait_for(lambda: page.frame_share("top") == pytest.approx(1))
    assert page.text("#detail-name") == "top"
    assert page.texts("#callers td:first-child") == ["main"]
    assert sorted(page.texts("#callees td:first-child")) == ["leaf", "mid"]
    page.find("#reset").click()
    wait_for(lambda: page.frame_share("top") < 1)

    page.find("#function-columns th:last-child button").click()
    assert page.rows()[:2] == ["leaf", "rec"]
    page.find("#function-rows tr").click()
    assert sorted(zip(page.texts("#callers td:first-child"), page.texts("#callers td:nth-child(2)"))
                  ) == [("deep", "6"), ("rec", "9"), ("top", "2")]
    caller = page.text("#callers button")
    page.find("#callers button").click()
    assert page.text("#detail-name") == caller
    page.find("#function-columns th button").click()
    assert page.rows() == sorted(report())

    page.find("#timeline-tab").click()
    canvas, whole = page.find("#timeline-canvas"), page.time_span()
    main_row = 47 - canvas.size["height"] // 2
    ActionChains(page.driver).move_to_element_with_offset(canvas, 0, main_row).click().perform()
    assert page.text("#detail-name") == "main" and "prog [" in page.text("#status")
    assert len(embedded_data()["threads"]) == 4 and page.time_span() == whole


def test_by_keyboard(page):
    record_paths()
    page.open()
    page.press("1", Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    wait_for(lambda: sorted((page.frame_share("top"), page.frame_share("side"))) == pytest.approx([0, 1]))
    page.press(Keys.ESCAPE)
    wait_for(lambda: page.frame_share("slow") > 0)

    page.press("2")
    whole = page.time_span()
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.text("#detail-name") == "side" and page.time_span() != whole
    page.press(Keys.ESCAPE)
    assert page.time_span() == whole

    page.press("/", "^s(l|i)")
    assert sorted(page.rows()) == ["side", "slow"] and "2 functions" in page.text("#matches")
    page.press(Keys.ENTER, Keys.UP, Keys.DOWN)
    assert page.text("#detail-name") == page.rows()[1]
    page.press("1")
    fills = {name: page.find(f"#flame g[name={name}] rect").get_attribute("fill")
             for name in ("main", "top", "slow")}
    assert fills["main"] == fills["top"] != fills["slow"]
    page.press("/", Keys.ESCAPE, "?")
    assert len(page.rows()) == 8 and page.find("#keys").is_displayed()


def test_light_and_dark(page):
    def brightness():
        return int(re.search(r"\d+", page.find("body").value_of_css_property("background-color"))[0])
    record_paths()
    for scheme in ("dark", "light"):
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        page.open()
        assert (brightness() < 128) == (scheme == "dark")
        page.press("t")
        assert (brightness() < 128) != (scheme == "dark")


def test_names_stay_text(page):
    record_odd_names()
    page.open()
    shown = {"main", *ODD_NAMES.values()}
    assert set(page.rows()) == shown and page.text("#title") == 'a "<b>'
    wait_for(lambda: "</script>" in page.texts(".d3-flame-graph-label"))
    page.press("/", "(1")
    assert page.rows() == ["(1) *a*"]
    assert page.texts("img, b") == [] and len(page.texts("script")) == 3


def test_long_trace_loses_detail_but_not_totals(page):
    record_many_calls(40_000)
    page.open("-N", "nothing_but_a_warning")
    assert embedded_rows() == report()
    durations = embedded_data()["threads"][0]["duration"]
    dropped, cutoff = re.search(r"timeline leaves out ([\d,]+) of 440,001 calls, those under ([\d.]+) us",
                                page.text("#notes")).groups()
    assert len(durations) == 440_001 - int(dropped.replace(",", "")) <= 200_000
    assert min(durations) >= round(float(cutoff) * 1000)


def test_filters_apply_to_every_part():
    record_paths()
    options = ("-N", "slow", "-H", "deep")
    tracer("view", "--no-open", *options)
    assert embedded_rows() == report(*options)
    assert len(embedded_data()["threads"][0]["start"]) == 13


def test_deep_recursion(page):
    record_recursion(100_000)
    page.open()
    assert "folds recursion" in page.text("#notes") and embedded_rows() == report()
    page.press("1", Keys.DOWN, Keys.ENTER, "2", Keys.DOWN, "/", "bottom")
    assert page.rows() == ["bottom"]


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
    page.press("3", Keys.RIGHT)
    assert page.texts("figcaption strong") == ["As linked: 9 pages touched",
                                               "With the order: 1 page touched"]
    assert page.text("#status").startswith("page 0")
    Path("order.txt").write_text("stranger\n")
    assert "names no function" in tracer("view", "--order", "order.txt", status=1).stderr


def test_profile_has_a_table_and_no_charts(page):
    record_paths("--mode=profile")
    page.open()
    assert embedded_rows() == report() and not page.find("#charts").is_displayed()
    page.press("1", "t", Keys.ESCAPE)
    assert "--mode=trace" in page.text("#notes")


def test_opens_a_browser_only_for_a_file(monkeypatch):
    record_paths()
    Path("browse").write_text('echo "$1" >> opened')
    monkeypatch.setenv("BROWSER", "sh ./browse")
    assert tracer("view", "-o", "-").stdout.startswith("<!DOCTYPE html>")
    tracer("view", "--no-open")
    assert "wrote a $b.html" in tracer("view", "-o", "a $b.html").stderr
    wait_for(lambda: Path("opened").exists() and Path("opened").read_text())
    assert Path("opened").read_text() == f"{Path('a $b.html').resolve()}\n"
    assert "--order" in refusal("view", "--binary", "prog")


# Debian has no Mermaid. This makes what it does of a node: an element of that class and id.
MERMAID = """window.mermaid = { initialize() {}, render: async (id, text) => ({ svg: Array.from(
    new Map(Array.from(text.matchAll(/(\\w+)\\["(.*?)"\\]/g), match => [match[1], match[2]])),
    ([id, name]) => `<p class="node" id="flowchart-${id}-0">${name}</p>`).join("") }) };"""


def test_mermaid_page_narrows_the_graph(driver):
    record_paths(quiet=["--no-event"])
    Path("mermaid.js").write_text(MERMAID)
    page = tracer("dump", "--mermaid").stdout
    Path("page.html").write_text(re.sub(r'src="https:[^"]*"', 'src="mermaid.js"', page))

    def shows(*names):
        wait_for(lambda: driver.find_element("id", "chart").text.split() == list(names))
    driver.get(Path("page.html").resolve().as_uri())
    driver.find_element("xpath", "//p[.='mid']").click()
    shows("mid", "deep", "leaf", "slow", "usleep")
    driver.find_element("id", "depth").send_keys("1")
    shows("mid", "deep", "slow")
    driver.find_element("id", "whole").click()
    shows("prog", "#95;#95;monstartup", "#95;#95;cxa#95;atexit", "main")
