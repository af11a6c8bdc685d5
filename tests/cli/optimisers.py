"""Runs BOLT, clang and LLVM's tools, and reads back what they made of a profile."""

import os
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

from support import PROGRAMS, run, tracer

# Any clang that has BOLT, lld and LLVM's tools beside it.
CLANG = os.environ.get("CLANG", "clang-19")
LLVM = Path(shutil.which(CLANG)).resolve().parent
SOURCES = PROGRAMS / "export"
LAYOUT_FLAGS = ("-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions", "-split-all-cold", "-split-eh")
ADDRESS_MAP = ("-fbasic-block-address-map", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--build-id=none")
LINES = ("-g", "-fdebug-info-for-profiling")
PROBES = ("-g", "-fpseudo-probe-for-profiling",)
STRICT = ("-mllvm", "-salvage-stale-profile=false")


def plain(name):
    """A function's name without the file and number that BOLT adds."""
    return re.sub(r"[/(].*", "", name)


def bolt(binary, profile, *flags, output="/dev/null", **options):
    result = run(LLVM / "llvm-bolt", binary, "-o", output, "-data", profile, "-no-threads", *flags, **options)
    return result.stdout + result.stderr


def stale_functions(log):
    found = re.search(r"(\d+) \(.*?\) functions? have invalid", log)
    return int(found[1]) if found else 0


def bolt_counts(binary, profile, *flags):
    """What BOLT holds after reading a profile, by its own account. A stale function is absent.

    The keys are (function, "exec"), (function, "call", callee, block, offset),
    (function, "edge", block, successor) and (function, "block", block).
    """
    bolt(binary, profile, "-w", "held.yaml", "-profile-format=yaml", *flags)
    bodies = Path("held.yaml").read_text().split("  - name:")[1:]
    names = {re.search(r"fid: +(\d+)", body)[1]: body.split()[0].strip("'") for body in bodies}
    counts = Counter()
    for name, body in zip(names.values(), bodies):
        head, *blocks = body.split("      - bid:")
        counts[name, "exec"] = int(re.search(r"exec: +(\d+)", head)[1])
        for text in blocks:
            block = int(text.split()[0])
            for offset, callee, count in re.findall(r"off: (\w+), fid: (\d+),.*? cnt: (\d+)", text):
                if callee in names:
                    counts[name, "call", names[callee], block, int(offset, 16)] += int(count)
            for successor, count in re.findall(r"{ bid: (\d+), cnt: (\d+)", text):
                counts[name, "edge", block, int(successor)] += int(count)
            for count in re.findall(r"(?:events|exec): +(\d+)", text):
                counts[name, "block", block] += int(count)
    return +counts


def only(kind, counts):
    return Counter({key: count for key, count in counts.items() if key[1] == kind})


def overlap(first, second):
    """How much two sets of counts share once each is scaled to a sum of 1."""
    totals = sum(first.values()), sum(second.values())
    return sum(min(count / totals[0], second.get(key, 0) / totals[1]) for key, count in first.items())


def bolt_arcs(binary, profile, *flags):
    """The weights, where not 0, of the call graph by which BOLT orders functions."""
    bolt(binary, profile, "-reorder-functions=cdsort", "-dump-cg=graph.dot", *flags)
    text = Path("graph.dot").read_text()
    names = dict(re.findall(r'^(f\d+) \[label="(.*?)\\n', text, re.M))
    arcs = re.findall(r"^(f\d+) -> (f\d+) .*?weight=(\d+)", text, re.M)
    return {(plain(names[caller]), plain(names[callee])): int(weight) for caller, callee, weight in arcs if int(weight)}


def build_layout(*flags, cc=CLANG, output="prog"):
    run(cc, "-O2", "-Wl,-q", SOURCES / "layout.c", SOURCES / "other.c", *flags, "-o", output)
    return f"./{output}"


def export(format_name, *arguments, output="out"):
    """Export, and give what was said."""
    return tracer("export", "--format", format_name, "-o", output, *arguments).stderr


def advised_command(messages):
    return shlex.split(re.search(r"use it with.*?: ((?:llvm-bolt|clang) .*)", messages)[1])


def symbols(binary):
    """The names of the functions, by address."""
    return re.findall(r"^\w+ [tT] (.*)", run("nm", "-n", binary).stdout, re.M)


def block_ranges(binary):
    """For each function, the ids of the blocks in each of its parts, as laid out."""
    listing = run(LLVM / "llvm-readobj", "--bb-addr-map", binary).stdout
    ranges = {}
    for body in listing.split("  Function {")[1:]:
        parts = [[int(word) for word in re.findall(r"ID: (\d+)", part)] for part in body.split("Base Address")[1:]]
        ranges.setdefault(re.search(r"Name: (\S+)", body)[1], []).append(parts)
    return ranges


def clusters(path):
    """The lists of block ids, by the names on each function's line."""
    found = {}
    for name, ids in re.findall(r"^f (.*)\nc (.*)", Path(path).read_text(), re.M):
        found.setdefault(name, []).append([int(word) for word in ids.split()])
    return found


def instrumented_profile(binary, *arguments, output="reference.fdata"):
    run(LLVM / "llvm-bolt", binary, "-instrument", f"-instrumentation-file={Path(output).resolve()}",
        "-o", "instrumented")
    run("./instrumented", *arguments)
    return output


class Steps:
    """An exact record of one run, in the forms that perf2bolt and llvm-profgen take."""

    def __init__(self, binary, *arguments):
        self.binary = binary
        run("gcc", "-O2", SOURCES / "stepper.c", "-o", "stepper")
        run("./stepper", "steps", Path(binary).resolve(), *arguments)
        listing = run("objdump", "-d", "--no-show-raw-insn", binary).stdout
        code = [(int(address, 16), text) for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.M)]
        following = {address: after for (address, _), (after, _) in zip(code, code[1:])}
        calls = {address for address, text in code if text.startswith("call")}
        after_calls = {following.get(address) for address in calls}
        jumps = {address for address, text in code if re.match("(notrack )?j", text)}
        always_taken = calls | {address for address, text in code if text.startswith("jmp")}
        self.branches, self.ranges = Counter(), Counter()
        start = last = is_return = 0
        for address in memoryview(Path("steps").read_bytes()).cast("Q"):
            if following.get(last) != address or last in always_taken:
                self.branches[last, address] += 1
                self.ranges[start, last, is_return] += bool(last)
                start, is_return = address, address in after_calls and last not in calls and last not in jumps
            last = address
        self.ranges = +self.ranges

    def perf2bolt(self, output="reference.fdata", *flags):
        lines = [f"B {source:x} {target:x} {count} 0\n" for (source, target), count in self.branches.items()]
        lines += [f"{'f' if is_return else 'F'} {start:x} {end:x} {count}\n"
                  for (start, end, is_return), count in self.ranges.items()]
        Path("aggregated.txt").write_text("".join(lines))
        run(LLVM / "perf2bolt", "--pa", "-p", "aggregated.txt", "-o", output, *flags, self.binary)
        return output

    def profgen(self, output="reference.prof"):
        spans = Counter()
        for (start, end, _), count in self.ranges.items():
            spans[start, end] += count
        ranges = [f"{start:x}-{end:x}:{count}" for (start, end), count in spans.items()]
        branches = [f"{source:x}->{target:x}:{count}" for (source, target), count in self.branches.items() if target]
        Path("raw.txt").write_text("".join(f"{line}\n" for line in (len(ranges), *ranges, len(branches), *branches)))
        run(LLVM / "llvm-profgen", f"--binary={self.binary}", "--unsymbolized-profile=raw.txt",
            "--use-offset=0", "--format=text", f"--output={output}")
        return output


def sample_records(path):
    """The counts of a nested sample profile that are not 0, by the path of frames that leads to each."""
    records, frames = {}, []
    for line in Path(path).read_text().splitlines():
        depth = len(line) - len(line.lstrip(" "))
        del frames[depth:]
        if not depth:
            name, _, entries = line.rsplit(":", 2)
            frames.append(name)
            records[name, "entries"] = int(entries)
            continue
        location, first, *targets = line.split()
        # Code without a line wraps round to a huge offset, which no instruction in clang has.
        if re.match(r"6\d{4}", location) and first[0].isdigit() or location == "!CFGChecksum:":
            continue
        if first[0].isdigit():
            records[(*frames, location)] = int(first)
            for name, count in (target.rsplit(":", 1) for target in targets):
                records[(*frames, location, name)] = int(count)
        else:
            frames.append(f"{location} {first.rsplit(':', 1)[0]}")
    return {key: count for key, count in records.items() if count}


class Annotated:
    """layout.c as clang holds it after applying a sample profile."""

    def __init__(self, profile, *flags):
        result = run(CLANG, "-O2", "-S", "-emit-llvm", f"-fprofile-sample-use={profile}", "-Rpass=pgo-icall-prom",
                     "-Rpass-analysis=sample-profile", *flags, SOURCES / "layout.c", "-o", "-")
        self.text, self.remarks = result.stdout, result.stderr

    def numbers(self, node):
        return [int(word) for word in re.findall(r"i\d+ (-?\d+)", re.search(rf"^{node} = .*", self.text, re.M)[0])]

    def entries(self, function):
        return self.numbers(re.search(rf"^define .*@{function}\(.*!prof (!\d+)", self.text, re.M)[1])[0]

    def share_that_calls_rare(self):
        """The weight of the way to rare() in work()'s branch."""
        body = re.search(r"^define [^\n]*@work\(.*?^}", self.text, re.M | re.S)[0]
        label = re.findall(r"^(\d+):", body[:body.index("@rare(")], re.M)[-1]
        first, second, node = re.search(r"br i1 %\d+, label %(\d+), label %(\d+).*!prof (!\d+)", body).groups()
        weights = dict(zip((first, second), self.numbers(node)))
        return weights[label] / sum(weights.values())
