"""tracer diff on Lua with its random hash seeds: two planted regressions, and runs with none."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import lua
from harness import TRACER, figure, run_once, sh
from optimisers import CLANG

BASELINES, UNCHANGED = 5, 20
# The file, its line as it is and as it becomes, and the function in which that shows.
REGRESSIONS = {
    "a weakened string hash": ("lstring.c", "h ^= ((h<<5) + (h>>2) + cast_byte(str[l - 1]));",
                               "h += cast_byte(str[l - 1]) & 1;", "internshrstr"),
    "an extra call in a comparator": ("ltablib.c", "return lua_compare(L, a, b, LUA_OPLT);",
                                      "return lua_compare(L, b, a, LUA_OPLT), lua_compare(L, a, b, LUA_OPLT);",
                                      "sort_comp"),
}


def build_and_record(source: str, *names: str) -> None:
    """Each build replaces the one before, as in a checkout."""
    flags = [flag for flag in lua.FLAGS if "makeseed" not in flag]
    sh(CLANG, *flags, "-g", "-c", *sorted(Path("src").glob(source)))
    sh(CLANG, *sorted(Path().glob("*.o")), "-lm", "-o", "lua")
    for name in names:
        sh(TRACER, "record", "--mode=blocks", "-d", name, "./lua", lua.SCRIPTS / "training.lua", 200)


def bench_lua() -> None:
    bases = [f"base{i}" for i in range(BASELINES)]
    unchanged = [f"same{i}" for i in range(UNCHANGED)]
    command = [TRACER, "diff", "--fail-above=2%", "--format=json", *(f"--base={name}" for name in bases)]

    def judge(name: str) -> tuple[int, Any]:
        result = subprocess.run([*command, name], capture_output=True)
        return result.returncode, json.loads(result.stdout)

    if not lua.CACHE.exists():
        lua.download()
    shutil.copytree(lua.CACHE / "src", "src", ignore=shutil.ignore_patterns("luac.c"))
    build_and_record("*.c", *bases, *unchanged)
    verdicts = [judge(name) for name in unchanged]
    total = verdicts[0][1]["total"]
    figure(f"Lua: unchanged runs that pass at 2%, of {UNCHANGED}", sum(not status for status, _ in verdicts), "runs",
           at_least=UNCHANGED, detail=f"noise {total['noise'] / total['old']:.2%}")
    figure("Lua: time to compare six recordings", run_once([*command, unchanged[0]]).wall * 1000, "ms")
    for title, (source, before, after, culprit) in REGRESSIONS.items():
        path = Path("src", source)
        text = path.read_text()
        assert before in text
        path.write_text(text.replace(before, after))
        build_and_record(source, "changed")
        status, result = judge("changed")
        first = result["causes"][0]
        names = [first["name"], *filter(None, [first["branch"] and first["branch"]["from"]["inlined"]])]
        figure(f"Lua with {title}: fails, and names {culprit} first", status == 1 and culprit in names, "",
               at_least=1, detail=f"{result['total']['new'] / result['total']['old'] - 1:+.1%}; {', '.join(names)}")
        path.write_text(text)
        build_and_record(source)
