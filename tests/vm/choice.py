"""A pytest plugin that picks the tests for a virtual machine: those that qemu-user cannot run."""

import os
import re

import pytest
from ports import Port

# By file, a pattern for the names of its tests.
CHOSEN = {
    "test_ports.py": r"test_hazards\[O2-(aarch64|thumb)|bti|registers_survive|hard_exits|first_mode|libraries_can|times_are",
}
# What the guests lack. A test that runs one of these is skipped.
ABSENT = re.compile(r"uftrace|rustc|cargo|valgrind|make|qemu-.*")


def pytest_addoption(parser):
    parser.addoption("--unchosen", action="store_true", help="run the other tests of the named files too")


def pytest_configure(config):
    if config.args_source != config.ArgsSource.ARGS:
        config.args = list(CHOSEN)


def suits(item):
    """Its parameters name no other architecture, nor a flag that only x86-64 has."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else []
    return all(value.is_native for value in values if isinstance(value, Port)) and (
        os.uname().machine == "x86_64" or "fentry" not in item.name)


def is_chosen(item):
    pattern = CHOSEN.get(item.path.name)
    return not item.get_closest_marker("stress") and pattern is not None and re.search(pattern, item.name)


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if suits(item) and (config.option.unchosen or is_chosen(item))]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    error = call.excinfo and call.excinfo.value
    if isinstance(error, FileNotFoundError) and ABSENT.fullmatch(str(error.filename)):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], f"no {error.filename} here")
