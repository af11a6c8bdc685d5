"""What --locks adds to a lock that no one waits for."""

from harness import HERE, TRACER, compare, figure, sh

PAIRS = 50_000_000


def bench_free():
    sh("gcc", "-O2", "-pthread", HERE / "locks.c", "-o", "locks")
    record = [TRACER, "record", "--no-libcall", "--no-event"]
    without, with_locks = compare([*record, "--", "./locks"], [*record, "--locks", "--", "./locks"])
    figure("a free mutex, locked and unlocked: --locks against none", with_locks.wall / without.wall,
           detail=f"{1e9 * with_locks.wall / PAIRS:.1f} ns against {1e9 * without.wall / PAIRS:.1f} ns")
