"""Reading a string never faults, however it is lost and whatever a fault would do."""

import re

import pytest
from ports import HOST, PORTS
from support import build, build_text, tracer

FAULTS = ["default", "handled", "blocked", "handled-in-parent"]


def texts_taken(*arguments, specs="arg1/s", port=HOST):
    port.record("--no-libcall", "-A", f"take@{specs}", "./prog", *arguments)
    texts = re.findall(r'take\("(.*?)"', tracer("replay", "-f", "none").stdout)
    return [re.sub(r"<0x\w+>", "unreadable", text) for text in texts]


@pytest.mark.parametrize("faults", FAULTS)
@pytest.mark.parametrize("way", ["mapping", "constant", "file"])
def test_string_that_was_readable(way, faults):
    build("vanishing_text.c", "-O2", "-pg")
    assert texts_taken(way, faults) == ["text", "text", "unreadable"]


@pytest.mark.parametrize("faults", FAULTS)
@pytest.mark.parametrize("way", ["process", *(taker + place for taker in ("thread", "handler")
                                              for place in ("", "-of-variable", "-of-constant"))])
def test_string_that_is_taken_away_meanwhile(way, faults):
    build("vanishing_text.c", "-O2", "-pg")
    assert set(texts_taken(way, faults)) == {"text", "unreadable"}


def test_file_that_is_mapped_between_the_programs_segments():
    build("vanishing_text.c", "-O2", "-pg", "-Wl,-z,max-page-size=0x400000,-z,separate-code")
    assert set(texts_taken("process", "blocked")) == {"text", "unreadable"}


def test_file_that_is_mapped_above_the_stack():
    build("vanishing_text.c", "-O2", "-pg")
    assert set(texts_taken("process-above-stack", "blocked")) == {"text", "unreadable"}


def test_string_that_is_gone_once_faults_are_blocked():
    build("signal_masks.c", "-O2", "-pg")
    for way in ("sigprocmask pthread_sigmask syscall handler fault one-shot siglongjmp uc_link sigsuspend "
                "vfork").split():
        *earlier, last = texts_taken(way)
        assert (set(earlier), last) == ({"text"}, "unreadable"), way


@pytest.mark.parametrize("port", PORTS[:2], ids=str)
@pytest.mark.parametrize("way, faults", [("file", "default"), ("thread", "default"), ("process", "handled")])
def test_string_that_is_taken_away_under_an_emulator(port, way, faults):
    port.build("vanishing_text.c", "-O2", "-pg")
    assert set(texts_taken(way, faults, port=port)) == {"text", "unreadable"}


@pytest.mark.parametrize("port", PORTS[:2], ids=str)
def test_strings_under_an_emulator_leave_the_descriptors_as_they_were(port):
    build_text("""
        #include <sys/resource.h>
        #include <unistd.h>
        void take(const char *text) {}
        int main(void) {
            int first = dup(0);
            take("text"), take((char *)0x10000);
            if (dup(0) != first + 1 || dup(0) != first + 2)
                return 1;
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){ first + 3, first + 3 });
            take("with none to spare");
        }""", *port.flags, "-pg", cc=port.cc)
    assert texts_taken(port=port) == ["text", "unreadable", "unreadable"]


def test_bad_std_string_leaves_other_views_of_its_register_alone():
    build_text("""
        long bad_text[4] = { 32 };
        void take(void *string) {}
        int main(void) { take(bad_text); }""", "-pg")
    tracer("record", "--no-libcall", "-A", "take@arg1/S,arg2/p%rdi", "./prog")
    assert 'take("<0x20>"s, &bad_text);' in tracer("replay").stdout


def test_string_that_is_taken_away_while_a_long_message_blocks_signals():
    build("vanishing_text.c", "-O2", "-pg")
    assert set(texts_taken("process", "default", specs="arg1/s,arg100")) == {"text", "unreadable"}


@pytest.mark.parametrize("way", ["process", "handler", "handler-of-variable"])
def test_string_that_is_taken_away_where_a_sanitizer_has_the_faults(way):
    build("vanishing_text.c", "-O2", "-pg", "-fsanitize=address")
    assert set(texts_taken(way, "default")) == {"text", "unreadable"}


def test_valgrind_has_no_complaint_of_a_buffer_that_is_yet_to_be_filled():
    build_text("""
        void fill(char *text) { text[0] = 0; }
        int main(void) { char text[40]; fill(text); return text[0]; }""", "-pg")
    tracer("record", "--force", "--exe", "prog", "-A", "fill", "valgrind", "-q", "--error-exitcode=9", "./prog")
    assert 'fill("' in tracer("replay").stdout


@pytest.mark.parametrize("start", ["", "pthread_t t; pthread_create(&t, 0, idle, 0); pthread_join(t, 0);"],
                         ids=["one thread", "threads"])
def test_strings_of_every_length_across_and_up_to_the_edges_of_pages(start):
    build_text("""
        #include <pthread.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        void take(const char *text) {}
        void *idle(void *unused) { return unused; }
        int main(void) {
            char *pages = mmap(0, 3 * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            char *seam = pages + getpagesize(), *end = seam + getpagesize(), stack[100];
            """ + start + """
            munmap(end, getpagesize());
            for (int length = 1; length < 98; length++) {
                char *places[] = { seam - length, seam - length - 1, seam - length / 2, end - length - 1, stack };
                for (int i = 0; i < 5; i++) {
                    memset(places[i], 'a' + i, length);
                    places[i][length] = 0;
                    take(places[i]);
                }
                take(memset(end - length, 'f', length));
            }
        }""", "-pg")
    assert texts_taken() == [letter * length for length in range(1, 98) for letter in "abcdef"]
