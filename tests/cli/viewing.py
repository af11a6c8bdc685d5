"""What the tests of graph, dump, tui, view and completion share."""

import codecs
import csv
import io
import itertools
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

from support import build, build_text, run, tracer, wait_for

QUIET = ("--no-libcall", "--no-event")
Row = namedtuple("Row", "total self calls")

# Each symbol, and how it is shown.
ODD_NAMES = {name: name for name in (
    "</script>", "<!--<script>", "<img src onerror>", 'say "a\\b"', "ends\\", "x;y", "&lt;",
    "naïve 関数", "$(touch made)", "(1) *a*", "ns::Box::get")}
ODD_NAMES["\x1b[31m"] = "\\x1b[31m"


def record_paths(*options, arguments=(), quiet=QUIET):
    tracer("record", *quiet, *options, "--", build("call_paths.c", "-pg"), *arguments)


def record_odd_names():
    """main calls each of ODD_NAMES, and each waits long enough to show in a chart."""
    numbers = range(len(ODD_NAMES))
    build_text("#include <unistd.h>\n" +
               "".join(f"void f{n}(void) {{ usleep(2000); }}\n" for n in numbers) +
               "int main(void) {" + "".join(f"f{n}();" for n in numbers) + "}",
               "-pg", "-c", output="odd.o")
    renames = [f"--redefine-sym=f{n}={name}" for n, name in enumerate(ODD_NAMES)]
    run("objcopy", *renames, "odd.o")
    tracer("record", *QUIET, "--", build(Path("odd.o").resolve(), "-pg", output='a "<b>'))


def record_recursion(depth):
    program = build_text(f"""
        #include <pthread.h>
        void bottom(void) {{}}
        void odd(int n);
        void even(int n) {{ if (n) odd(n - 1); else bottom(); }}
        void odd(int n) {{ even(n - 1); }}
        void *start(void *unused) {{ even({depth}); return unused; }}
        int main(void) {{
            pthread_t thread;
            pthread_attr_t large;
            pthread_attr_init(&large);
            pthread_attr_setstacksize(&large, 1 << 28);
            return pthread_create(&thread, &large, start, 0) || pthread_join(thread, 0);
        }}""", "-pg")
    tracer("record", *QUIET, "--", program)


def record_many_calls(rounds):
    """Calls of varied lengths: `rounds` of outer, each with ten of inner."""
    program = build_text(f"""
        static volatile int sink;
        void inner(int n) {{ while (n--) sink = n; }}
        void outer(int n) {{ for (int i = 0; i < 10; i++) inner((n + i) % 200); }}
        int main(void) {{ for (int i = 0; i < {rounds}; i++) outer(i); }}""", "-pg")
    tracer("record", *QUIET, "--", program)


def report(*options):
    """The figures of `tracer report` by name, in nanoseconds."""
    rows = list(csv.reader(io.StringIO(tracer("report", "--format", "csv", *options).stdout)))
    return {name: Row(*map(int, numbers)) for *numbers, name in rows[1:]}


class Terminal:
    """A program in a tmux server of its own."""

    servers = itertools.count()

    def __init__(self):
        self.socket = f"tmux{next(self.servers)}"

    def tmux(self, *words, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words, **options).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait(self, *texts, without=None):
        """The screen, once it shows all of `texts` and lacks `without`."""
        def ready():
            screen = self.screen()
            shown = all(text in screen for text in texts)
            return shown and (without is None or without not in screen) and screen
        try:
            return wait_for(ready)
        except AssertionError:
            raise AssertionError(f"no {texts} without {without} in:\n{self.screen()}") from None


@contextmanager
def terminal(*command, locale="C.UTF-8", columns=110, rows=40):
    """When the command ends, the screen shows its status."""
    session = Terminal()
    session.tmux("new-session", "-d", "-x", columns, "-y", rows, "env", f"LC_ALL={locale}",
                 "sh", "-c", '"$@"; echo "status $?"; read -r _', "sh", *command)
    try:
        yield session
    finally:
        session.tmux("kill-server", status=None)


def perfetto_packets(*options):
    """The packets as protoc decodes them, with a list for each field."""
    tracer("dump", "--format", "perfetto", "-o", "trace.pb", *options)
    with open("trace.pb") as binary:
        text = run("protoc", "-I", Path(__file__).parent, "--decode=Trace", "perfetto.proto",
                   stdin=binary).stdout
    nest = [{}]
    for line in map(str.strip, text.splitlines()):
        key, _, value = line.replace(" {", ": {", line.endswith("{")).partition(": ")
        assert not key.isdigit(), f"a field that Perfetto does not have: {line}"
        if line == "}":
            nest.pop()
        elif value == "{":
            nest[-1].setdefault(key, []).append(inner := {})
            nest.append(inner)
        else:
            if value.startswith('"'):
                value = codecs.escape_decode(value[1:-1])[0].decode()
            nest[-1].setdefault(key, []).append(value)
    return nest[0]["packet"]
