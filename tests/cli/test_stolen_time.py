"""Time that a hypervisor takes is not the program's."""

import os
import signal

import pytest
from attaching import children_of
from support import MS, VIRTUAL_MACHINE, build_text, column, recording, run

SPINNER = r"""
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
static volatile sig_atomic_t is_over;
static void end(int number) { is_over = 1; }
void spin(void) { while (!is_over) continue; }
int main(void)
{
    signal(SIGUSR1, end);
    nice(-20); // so that it is on a processor when the machine stops
    dprintf(1, "waiting\n");
    spin();
    printf("%ld\n", clock() / 1000);
}"""


@pytest.mark.skipif(not VIRTUAL_MACHINE, reason="it stops the machine, so only make test-vm runs it")
@pytest.mark.parametrize("mode", ["trace", "profile"])
def test_stolen_time_is_left_out(mode: str) -> None:
    with recording(f"--mode={mode}", build_text(SPINNER)) as recorder:
        run("stop-machine", 3)
        os.kill(children_of(recorder.pid)[-1], signal.SIGUSR1)
        by_kernel = int(recorder.communicate(timeout=120)[0]) * MS
    assert 10 * MS < column("self")["spin"] < by_kernel - 2900 * MS
