"""Reads what explain and report --locks print."""

import re


def section(text, title):
    """The lines from after a title to the next empty one."""
    assert f"\n{title}\n" in text, text
    return text.split(f"\n{title}\n")[1].split("\n\n")[0].splitlines()


def seconds(line):
    """The first duration in a line."""
    number, unit = re.search(r"([\d.]+) +([mu]?s)\b", line).groups()
    return float(number) * {"s": 1, "ms": 1e-3, "us": 1e-6}[unit]
