"""The build-system lines of doc/ordering.md, as they are printed there."""

import re
from pathlib import Path

import pytest
from ordering import LLVM, obeys, record
from support import TOP, run, tracer

SOURCE = "void a(void) {} void idle(void) {} void b(void) {} int main(void) { b(); a(); }"


def snippet(language):
    return re.search(f"```{language}\n(.*?)```", (TOP / "doc" / "ordering.md").read_text(), re.S)[1]


@pytest.fixture(autouse=True)
def lld_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(LLVM), prepend=":")


def build_order_and_rebuild(command, binary):
    Path("order.txt").touch()
    run(*command)
    record(binary, mode="profile")
    tracer("order", "-o", "order.txt")
    tracer("order", "--verify", "order.txt", "--binary", binary, "--min-match=90", status=1)
    run(*command)
    tracer("order", "--verify", "order.txt", "--binary", binary, "--min-match=100")


def test_make():
    Path("app.c").write_text(SOURCE)
    Path("Makefile").write_text("OBJECTS = app.o\n" + snippet("make"))
    build_order_and_rebuild(["make"], "./app")
    assert obeys("app", ["main", "b", "a"])


def test_cmake():
    Path("app.c").write_text(SOURCE)
    Path("CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.13)\nproject(app C)\n"
                                      "add_executable(app app.c)\n" + snippet("cmake"))
    run("cmake", "-B", "build")
    build_order_and_rebuild(["cmake", "--build", "build"], "build/app")
    assert obeys("build/app", ["main", "b", "a"])


def test_cargo():
    Path("src").mkdir()
    Path("src/main.rs").write_text('fn main() { println!("{:?}", std::env::args().count()); }')
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\n')
    Path("build.rs").write_text(snippet("rust"))
    build_order_and_rebuild(["cargo", "build", "--offline", "--release"], "target/release/app")
