"""For the tests of programs that die."""

import resource
import signal

FATAL = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGILL, signal.SIGTRAP, signal.SIGABRT,
         signal.SIGBUS, signal.SIGFPE, signal.SIGKILL, signal.SIGUSR1, signal.SIGSEGV, signal.SIGPIPE,
         signal.SIGALRM, signal.SIGTERM, signal.SIGXFSZ, signal.SIGPROF, signal.SIGSYS]


def plain_start():
    """A preexec_fn: no core file, and no signal that is still ignored."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in FATAL:
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)


def frames(text, title):
    """The functions of one of a crash report's stacks."""
    lines = text.partition(f"{title}, innermost first:\n")[2].splitlines()
    count = next(i for i, line in enumerate(lines) if not line.startswith("tracer:   #"))
    return [line.split()[2].partition("+")[0] for line in lines[:count]]
