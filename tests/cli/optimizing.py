"""Reads what `tracer optimize` prints. The benchmarks use it too."""

import re


def table(output):
    """{row: (original, new, change in percent)}, with the amounts as printed."""
    rows = re.findall(r"^  (\w[\w ]+?) {2,}(\d\S*(?: \w+)?) +(\d\S*(?: \w+)?) +([-+][\d.]+)%", output, re.M)
    return {name: (before, after, float(change)) for name, before, after, change in rows}


def counted(output, row):
    return tuple(int(amount.replace(",", "")) for amount in table(output)[row][:2])


def verdict(output):
    """The first words of the last line, and the speed-up with the ends of its interval."""
    found = re.match(r"(.*?): .* at (\S+)x .*\((\S+)x to (\S+)x", output.splitlines()[-1])
    return found[1], *map(float, found.groups()[1:])
