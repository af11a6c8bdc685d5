"""Judges linked binaries with no help from tracer's own model. The benchmarks use it too."""

import subprocess

PAGE = 4096


def functions(binary):
    """{name: (address, size)}, by rising address. Of functions with one name, the first."""
    listing = subprocess.run(["nm", "-nS", binary], capture_output=True, text=True, check=True)
    found = {}
    for words in map(str.split, listing.stdout.splitlines()):
        if len(words) == 4 and words[2] in "tTwW":
            found.setdefault(words[3], (int(words[0], 16), int(words[1], 16)))
    return found


def read_calls(text):
    """[(caller, callee, count)] from --format lld-callgraph."""
    return [(caller, callee, int(count)) for caller, callee, count in map(str.split, text.splitlines())]


def read_sequences(text):
    """[[name]] from --format temporal."""
    lines = text.splitlines()
    return [line.split(",") for line in lines[5:5 + 2 * int(lines[2]):2]]


def pages_of(address, size):
    return range(address // PAGE, (address + max(size, 1) - 1) // PAGE + 1)


def closeness(layout, calls):
    """What C3 and cdsort raise: the calls, each weighed by its distance to the power of -1/4."""
    return sum(count * max(abs(layout[caller][0] + layout[caller][1] / 2 - layout[callee][0]), 1) ** -0.25
               for caller, callee, count in calls)


def fault_area(layout, sequences):
    """What balanced partitioning lowers: the pages touched so far, summed over every first call."""
    area = 0
    for sequence in sequences:
        touched = set()
        for name in sequence:
            touched.update(pages_of(*layout[name]))
            area += len(touched)
    return area
