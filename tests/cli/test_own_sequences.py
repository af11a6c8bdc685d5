"""A program's own restartable sequences stay where the kernel knows them."""

import pytest
from ports import PORTS
from support import build, call_counts, run, tracer


def check(traced, untraced):
    assert traced.stdout == untraced.stdout and len(traced.stdout.split()) == 4
    counts = call_counts()
    assert counts["before_return"] == counts["with_exit"] == 1


def test_no_code_of_a_sequence_is_patched():
    program = build("own_sequences.c", "-O2")
    check(tracer("record", program), run(program))


@pytest.mark.parametrize("port", PORTS, ids=str)
def test_nor_on_the_ports(port):
    program = port.build("own_sequences.c", "-O2")
    check(port.record(program), port.run(program))
