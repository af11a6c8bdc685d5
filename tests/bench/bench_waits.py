"""What --locks adds to a lock that no one waits for."""

from harness import HERE, RECORD, compare, figure, sh

PAIRS = 50_000_000


def bench_free():
    sh("gcc", "-O2", "-pthread", HERE / "locks.c", "-o", "locks")
    without, with_locks = compare([*RECORD, "--", "./locks"], [*RECORD, "--locks", "--", "./locks"])
    figure("a free mutex, locked and unlocked: --locks against none", with_locks.wall / without.wall,
           detail=f"{1e9 * with_locks.wall / PAIRS:.1f} ns against {1e9 * without.wall / PAIRS:.1f} ns")
