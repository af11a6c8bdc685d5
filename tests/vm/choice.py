"""A pytest plugin that picks the tests for a virtual machine: those that qemu-user cannot run."""

import os
import re

import pytest

# By file, a pattern for the names of its tests.
CHOSEN = {
    "test_ports.py": r"test_hazards\[O2-(aarch64|thumb)|bti|test_registers_survive\[-|test_hard_exits|first_mode"
                     r"|libraries_can|times_are_real",
    "test_record.py": r"every_clock|signals_inside_hooks|vfork_childs|keep_the_pid",
    "test_stolen_time.py": r".",
    "test_scheduler.py": r"a_sleep_is_not_self_time\[(--clock=mono)?]|execs_are_followed|many_switches",
    "test_port_hooks.py": r"loses_no_call.*-O2|random_programs",
    "test_throttle.py": r"every_call\[patched-fork|each_of_its_callers",
    "test_static.py": r"sees_no_change|library_are_shown|arguments|other_modes|cpp_library|however_it_is_started"
                      r"|crash_is_reported|backtrace|musl_program_opens|test_hazards$",
    "test_untraced.py": r"musl_program_runs.*alone|execve_by_its_number|seccomp_filter_allows",
    "test_raw_calls.py": r"on_the_ports|hooks_too.aarch64|not_asked_for.(aarch64|thumb)",
    "test_faults.py": r"crash_shows|stack_overflow|outlives_a_killed|learns_of_the_recorders_death",
    "test_port_stacks.py": r"stack_trigger.*(branch-protection=standard|thumb-gcc--O2 -pg)|a_crash_shows.*-pg",
    "test_explain.py": r"slept_under_a_lock|locks_behave",
    "test_named_values.py": r"fields_and_names\[gcc|strings_are_whole|errno_is_shown",
    "test_bad_pointers.py": r"taken_away_meanwhile|between_the|above_the|edges_of_pages",
    "test_probes.py": r"probes_on_the_ports|hard_probes",
    "test_port_faults.py": r"handler_sees|has_heard",
    "test_blocks_aarch64.py": r"lose_no_count\[]|bolt_uses|propellers|sample_profile",
    "test_optimize.py": r"one_command|not_written.file deep|without_relocations|did_the_work.mirrored-./lib",
    "test_attach.py": r"each_mode_counts|open_calls|later_threads|worst_places|can_be_cancelled|busy_program"
                      r"|killed_recorder|being_unloaded|small_gap",
    "test_attach_threads.py": r"signal|handler|sleep|registers|descriptor$|way_home|timeout|comes_whole",
    "test_off.py": r"windows_opened_by_a_signal\[-O2]|in_an_attached",
    # Last, for the settings that they leave.
    "test_kernel.py": r"in_a_virtual_machine",
    "test_yama.py": r".",
}
MACHINE = os.environ["TRACER_VM"]
if MACHINE.endswith("-timed"):
    # Their margins hold only where the clock leaves out the emulator's own work, and the host's.
    CHOSEN = {"test_times.py": r"not_charged|waiting_is_shown_apart.*trace|no_perf_events|no_hooks_gets|kernel_s_time"
                               r"|by_line.*trace"}
elif MACHINE == "amd64":
    # make test runs the others.
    CHOSEN = {name: CHOSEN[name] for name in ("test_stolen_time.py", "test_optimize.py", "test_kernel.py", "test_yama.py")}
elif MACHINE == "armhf-new":
    # These depend most on the releases of the kernel and glibc.
    CHOSEN = {name: CHOSEN[name] for name in ("test_attach.py", "test_attach_threads.py", "test_off.py")}
elif MACHINE == "armhf":
    del CHOSEN["test_optimize.py"]  # BOLT has no port for it
# A test whose name has one of these words is for that architecture.
OWNERS = {"aarch64": "aarch64", "_bti": "aarch64", "test_hard_exits": "aarch64", "fentry": "x86_64",
          "test_yama": "x86_64"}
# What the guests lack. A test that runs one of these is skipped.
ABSENT = re.compile(r"uftrace|rustc|cargo|valgrind|make|qemu-.*")


def pytest_addoption(parser):
    parser.addoption("--unchosen", action="store_true", help="run the other tests of the named files too")


def pytest_configure(config):
    if config.args_source != config.ArgsSource.ARGS:
        config.args = list(CHOSEN)


def suits(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else []
    machine = os.uname().machine
    return (all(getattr(value, "is_native", True) for value in values)
            and all(owner == machine for word, owner in OWNERS.items() if word in item.nodeid))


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
