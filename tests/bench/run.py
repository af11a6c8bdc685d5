"""Run the bench_*() functions of bench_*.py, or those whose names hold one of the arguments."""

import importlib
import os
import sys
import tempfile
import traceback

import harness

# The benchmarks share helpers with the end-to-end tests.
sys.path.append(str(harness.HERE.parent / "cli"))


def benchmarks(wanted):
    for path in sorted(harness.HERE.glob("bench_*.py")):
        for name, function in vars(importlib.import_module(path.stem)).items():
            title = f"{path.stem[6:]}.{name[6:]}"
            if name.startswith("bench_") and (not wanted or any(word in title for word in wanted)):
                yield title, function


def main():
    broken = 0
    for title, function in benchmarks(sys.argv[1:]):
        print(f"\n# {title}", flush=True)
        with tempfile.TemporaryDirectory(prefix="tracer-bench-") as work:
            os.chdir(work)
            os.environ["XDG_CACHE_HOME"] = f"{work}/cache"
            try:
                function()
            except Exception:
                traceback.print_exc()
                broken += 1
            os.chdir(harness.HERE)
    print(f"\n{len(harness.misses)} goals missed, {broken} benchmarks broken")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
