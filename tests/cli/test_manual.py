"""The README and doc/: their sessions run as printed, and their links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest
from ordering import LLVM, obeys
from page import Embedded
from scripting import console_steps
from support import TOP, TRACER, run

README = TOP / "README.md"
PAGES = sorted((TOP / "doc").glob("*.md"))

# What the tutorial needs of clang and of its makefile.
SMALL_CLANG = """
#include <unistd.h>
void parse(void) { usleep(6000); }
void unused(void) {}
void cc1_main(void) { parse(); }
int main(void) { cc1_main(); }
"""
SMALL_MAKEFILE = """
relink:
\tgcc -ffunction-sections -fuse-ld=lld $(LDFLAGS) clang.c -o $(OUT)
"""


@pytest.fixture(autouse=True)
def users_shell(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(TRACER).parent}:{LLVM}", prepend=":")
    for opens_a_browser in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(opens_a_browser, raising=False)


def run_session(page):
    """Run each `$ command` of a page. Yields the output that it shows, and the real one."""
    for command, shown in console_steps(page.read_text()):
        result = run("sh", "-c", command)
        yield shown, result.stdout + result.stderr


def wording(output):
    """The words of each line, without the numbers and units that vary from run to run."""
    lines = re.sub(r"\d[\d.,]*( +([mun]?s|[KM]iB|B)\b)?", "", output).splitlines()
    return {tuple(re.findall(r"[\w-]+", line)) for line in lines}


def test_the_readme_session_prints_what_it_shows():
    Path("tracer").symlink_to(TRACER)
    shutil.copytree(TOP / "tests" / "demo", "tests/demo")
    for shown, real in run_session(README):
        assert wording(shown) <= wording(real)
    assert "count_primes" in Embedded().rows()


@pytest.mark.parametrize("name", ["comparing.md", "times.md"])
def test_a_page_prints_what_it_shows(name):
    Path("tests").symlink_to(TOP / "tests")
    for shown, real in run_session(TOP / "doc" / name):
        assert wording(shown) <= wording(real)


def test_the_tutorial_ends_with_an_ordered_binary():
    Path("bin").mkdir()
    Path("clang.c").write_text(SMALL_CLANG)
    Path("Makefile").write_text(SMALL_MAKEFILE)
    run("make", "relink", "OUT=bin/clang")
    for shown, real in run_session(TOP / "doc" / "tutorial.md"):
        assert wording(shown) & wording(real) or not shown
    assert not obeys("bin/clang", ["main", "cc1_main", "parse"])
    assert obeys("bin/clang-ordered", ["main", "cc1_main", "parse"])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def links(page):
    return re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.is_file(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    table = README.read_text().split("## Manual")[1]
    assert [page.name for page in PAGES if f"(doc/{page.name})" not in table] == []
