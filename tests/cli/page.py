"""The page of `tracer view` as its user meets it, and as data."""

import base64
import json
import re
import signal
import subprocess
import zlib
from contextlib import contextmanager
from pathlib import Path

from selenium.webdriver import Keys
from support import TRACER, tracer, wait_for
from viewing import Row

WIDE = (1400, 900)


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, *options, address="", times="measured"):
        """The tests' programs sleep to give their frames a width, which only measured times keep."""
        tracer("view", "--no-open", f"--times={times}", *options)
        self.visit(Path("tracer.html").resolve().as_uri() + address)

    def visit(self, url):
        # Browsers and their drivers take a # for a move within the page that is there.
        if "#" in url or url in self.browser.script("return location.href"):
            self.browser.get("about:blank")
        self.browser.get(url)
        self.settle()

    def value(self, expression, *arguments):
        """Of an expression among the page's own declarations, in which `given` holds the arguments."""
        # Firefox runs a driver's scripts apart from the page's, and the page's policy bars eval.
        answer = json.loads(self.browser.script("""
            const script = document.createElement("script");
            script.textContent = `document.currentScript.dataset.answer = JSON.stringify((() => {
                try { return { value: ((...given) => ${arguments[0]})(...${arguments[1]}) }; }
                catch (error) { return { error: String(error) }; } })())`;
            document.head.append(script);
            script.remove();
            return script.dataset.answer;""", expression, json.dumps(arguments)))
        assert "error" not in answer, answer
        return answer.get("value")

    def settle(self):
        """Waits until nothing is being loaded, and the address is up to date."""
        wait_for(lambda: self.value("""
            !document.querySelector("body[aria-busy=true], .chart[aria-busy=true]:not([hidden])") &&
            (!currentTab() || !!currentChart()) && lastChange.timer === null"""), 30)

    def texts(self, selector):
        return self.value("[...document.querySelectorAll(given[0])].map((found) => found.textContent)", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def shows(self, selector):
        return self.value("!!document.querySelector(given[0])?.getClientRects().length", selector)

    def rows(self):
        return self.texts("#function-rows .name")

    def selected_row(self):
        """Its name, if it is in sight."""
        return self.value("""{
            const row = document.querySelector("#function-rows [aria-selected=true]");
            const [inner, outer] = [row, byId("functions")].map((part) => part?.getBoundingClientRect());
            return row && inner.top > outer.top && inner.bottom <= outer.bottom + 1 ? row.firstChild.textContent : null;
        }""")

    def table(self, name):
        return self.value("[...byId(given[0])?.rows ?? []].map((row) => [...row.cells].map((cell) => cell.textContent))",
                          name)

    def boxes(self, name=None):
        """What the chart has drawn, each box with the place of its middle in the window."""
        return self.value("""{
            const { boxes, canvas } = currentChart().stage;
            const { left, top } = canvas.getBoundingClientRect();
            return boxes.filter((box) => given[0] === null || box.name === given[0]).map(({ item, ...box }) => ({
                ...box, share: box.width / canvas.clientWidth, heading: item.text ?? null, isFold: "fold" in item,
                at: [Math.round(left + box.x + box.width / 2), Math.round(top + box.y + box.height / 2)] }));
        }""", name)

    def share(self, name):
        """The width of the function's widest box as a share of the chart's, or 0 if it has none."""
        return max((box["share"] for box in self.boxes(name)), default=0)

    def headings(self):
        return [box["heading"] for box in self.boxes("") if box["heading"]]

    def place(self, target, text=None):
        """Of a box, or of the first element that matches a selector and starts with `text`."""
        if not isinstance(target, str):
            return target["at"]
        return self.value("""{
            const found = [...document.querySelectorAll(given[0])].find((one) => one.textContent.startsWith(given[1]));
            found.scrollIntoView({ block: "nearest" });
            const { left, right, top, bottom } = found.getBoundingClientRect();
            return [(left + right) >> 1, (top + bottom) >> 1];
        }""", target, text or "")

    def mouse(self, *steps, holding=None):
        """Each step is a place to move to, "down" or "up"."""
        actions = [{"type": f"pointer{step.title()}", "button": 0} if isinstance(step, str) else
                   {"type": "pointerMove", "x": step[0], "y": step[1], "duration": 0} for step in steps]
        pause = {"type": "pause", "duration": 0}
        keys = [{"type": "keyDown", "value": holding}, *[pause] * len(actions), {"type": "keyUp", "value": holding}]
        self.browser.act({"type": "pointer", "id": "mouse", "actions": [pause, *actions]},
                         *[{"type": "key", "id": "keys", "actions": keys}] * bool(holding))
        self.settle()

    def click(self, target, text=None, times=1):
        self.mouse(self.place(target, text), *["down", "up"] * times)

    def zoom_by_wheel(self, x, y):
        pause = {"type": "pause", "duration": 0}
        turn = {"type": "scroll", "x": x, "y": y, "deltaX": 0, "deltaY": -120}
        keys = [{"type": "keyDown", "value": Keys.CONTROL}, pause, {"type": "keyUp", "value": Keys.CONTROL}]
        self.browser.act({"type": "wheel", "id": "wheel", "actions": [pause, turn]},
                         {"type": "key", "id": "keys", "actions": keys})
        self.settle()

    def tooltip(self, box):
        self.mouse(box["at"])
        assert self.shows("#tooltip")
        return self.texts("#tooltip div")

    def press(self, *keys):
        actions = [{"type": kind, "value": key} for key in "".join(keys) for kind in ("keyDown", "keyUp")]
        self.browser.act({"type": "key", "id": "keys", "actions": actions})
        self.settle()

    def search(self, text):
        """Leaves the focus in the field."""
        self.click("#search")
        self.press(Keys.ESCAPE, "/", text)

    def span(self):
        return self.value("timeRange().span")


@contextmanager
def serving(*options, **settings):
    """The address of a running `tracer view --serve`, which must then end cleanly on Ctrl-C."""
    with subprocess.Popen([TRACER, "view", "--serve", *map(str, options)], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, text=True, **settings) as server:
        try:
            yield server.stdout.readline().strip()
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()


def unpack(stream):
    """See utils/view/html/pack.h."""
    data, at, columns = zlib.decompress(stream), 0, {}

    def number():
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 127) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 128:
                return value
    while at < len(data):
        end = data.index(0, at)
        name, holds_text, at = data[at:end].decode(), data[end + 1] == ord("t"), end + 2
        count, size = number(), number()
        if holds_text:
            columns[name], at = data[at:at + size].decode().split("\n")[:count], at + size
        else:
            columns[name] = [number() for _ in range(count)]
    return columns


class Embedded:
    """The data inside a page."""

    def __init__(self, text=None):
        text = text or Path("tracer.html").read_text()
        self.json = json.loads(re.search(r'application/json">(.*?)</script>', text)[1])
        self.packs = re.findall(r'<script id="pack-\d+" type="text/plain">(.*?)</script>', text)
        self.functions = self.pack(self.json["functions"])

    def pack(self, position):
        return unpack(base64.b64decode(self.packs[position] + "=="))

    def rows(self):
        table = self.functions
        return {name: Row(*row) for name, kind, *row in
                zip(table["name"], table["kind"], table["total"], table["self"], table["calls"]) if kind != 3 and any(row)}

    def calls_in(self, pack):
        """The (start, end, depth, name, arguments) of each call in a pack, and how many more it counts."""
        calls, stack, now, arguments = [], [], pack["start"][0], iter(pack["arguments"])
        for token, time in zip(pack["token"], pack["time"]):
            now += time
            if token >= 3:
                stack.append((now, token - 4))
            elif token < 2:
                start, function = stack.pop()
                given = next(arguments) if token else ""
                if function >= 0:
                    calls.append((start, now, len(stack), self.functions["name"][function], given))
        return calls, sum(pack["run"])

    def calls_of(self, thread):
        """All that the file has of a thread."""
        entry = self.json["threads"][thread]
        calls = self.calls_in(self.pack(entry["longest"]))[0]
        for tile in entry.get("tiles", []):
            calls += [call for call in self.calls_in(self.pack(tile["pack"]))[0] if call[0] >= tile["from"]]
        return sorted(calls)
