"""Fields of structs, the strings of C++ and Rust, specs that go by names, long strings and errno."""

import re
from pathlib import Path

import pytest
from ports import HOST, PORTS
from support import build, build_text, refusal, run, tracer


def shown(*options):
    text = tracer("replay", "-f", "none", "-H", "main", *options).stdout
    return re.sub(r"(?<!<)0x[0-9a-f]{5,}", "ADDRESS", text)


def recorded(*options, port=HOST):
    port.record("--no-libcall", *options, "./prog")
    return shown()


LAST = '&last{header={id=2, verb=PUT}, path="/last", tag="abcd", level=-3, is_urgent=1, sizes={4, 5, ...}, ...}'
BY_TYPES = f"""serve(ADDRESS{{header={{id=1234567, verb=GET}}, path="/first", tag="ab", level=7, is_urgent=0, \
sizes={{1, 2, ...}}, ...}}, 0) = {LAST};
serve({LAST}, 1) = 0;
serve(0, 2) = 0;
serve(0x10, 3) = 0;
shift(1, point{{x=1.500000, y=2.500000, weight=3}}, 1.000000) = point{{x=2.500000, y=2.500000, weight=4}};
fetch(ADDRESS{{id=0, verb=GET}}, ADDRESS, "", 0) = 0;
touch(ADDRESS{{unit=1, ...}}, ADDRESS, ADDRESS{{first=0, ...}});
"""
SPECS = ["-A", "serve@req->header.id,req->next->path,req->sizes[2]/x,req->body.number,arg1->tag,req->level,count",
         "-R", "serve@retval->header.verb", "-A", "shift@point.weight,by", "-R", "shift@retval.x",
         "-R", "fetch@retval/d32,out,length,buffer,out->id", "-F", "serve;shift;fetch"]
BY_NAMES = """serve(1234567, "/last", 0x3, 8, "ab", 7, 0) = PUT;
serve(2, "NULL", 0x6, 9, "abcd", -3, 1) = "NULL";
serve("NULL", "NULL", "NULL", "NULL", "NULL", "NULL", 2) = "NULL";
serve("<0x10>", "<0x10>", "<0x10>", "<0x10>", "<0x10>", "<0x10>", 3) = "NULL";
shift(3, 1.000000) = 2.500000;
fetch() = 0, ADDRESS{id=1234567, verb=PUT}, 7, "fetched", 1234567;
"""


@pytest.mark.parametrize("cc, flags", [("gcc", "-O0 -pg -gdwarf-4"), ("gcc", "-O2"),
                                       ("clang-19", "-O1 -pg -mfentry")])
def test_fields_and_names(cc, flags):
    build("requests.c", *flags.split(), cc=cc)
    assert recorded("-a") == BY_TYPES
    assert recorded(*SPECS) == BY_NAMES


@pytest.mark.parametrize("port", PORTS[:2], ids=str)
def test_fields_and_names_on_the_other_architectures(port):
    port.build("requests.c", "-pg")
    assert recorded("-a", port=port) == BY_TYPES
    assert recorded(*SPECS, port=port) == BY_NAMES


def test_the_number_of_fields_can_be_chosen():
    build("requests.c", "-pg")
    assert "serve(&last, 1) = 0;\n" in recorded("-a", "--max-fields=0") and "point{...}" in shown()
    assert "serve(&last{header={id=2, ...}, ...}, 1)" in recorded("-a", "--max-fields=1")
    assert "sizes={1, 2, 3}, next=&last, body={...}}, 0)" in recorded("-a", "--max-fields=64")
    assert "up to 64" in refusal("record", "--max-fields=65", "./prog")


@pytest.mark.parametrize("option, spec, message", [
    ("-A", "serve@req->haeder", "request has no member 'haeder'; did you mean header?"),
    ("-A", "serve@rq", "no such parameter; it has req, count"),
    ("-A", "serve@*count", "neither a pointer nor an array"),
    ("-A", "serve@req->next->next->next->next->next->path", "follows over 5 pointers"),
    ("-R", "serve@count", "a call cannot change it")])
def test_a_wrong_name_gets_one_warning(option, spec, message):
    result = tracer("record", "--no-libcall", option, spec, build("requests.c", "-pg"))
    assert result.stderr.count(message) == 1


def test_a_bare_word_is_a_module_unless_it_is_a_parameter():
    build("requests.c", "-pg")
    assert "serve(2);" in recorded("-A", "serve@prog,arg2") and "serve(0, 2);" in recorded("-A", "serve@prog")
    assert "serve(2)" not in recorded("-A", "serve@other,arg2")
    assert re.findall(r"\w+\(\d\)", recorded("-A", ".@flags")) == ["fetch(0)"]
    assert "left over" in refusal("record", "-A", "serve@req->", "./prog")
    assert "build it with -g" in tracer("record", "-A", "serve@req->path", build("requests.c", "-pg", "-g0")).stderr


STRINGS = r"""#include <string>
    #include <string_view>
    struct Job { std::string name; std::string_view queue; };
    std::string join(std::string a, const std::string &b, std::string_view c) { return a + b + std::string(c); }
    void rename(Job *job, std::string &out) { out = job->name + " and enough for the heap"; }
    int main() {
        Job job = { "job", "queue" };
        std::string out;
        join("a", std::string("n\0l", 3), std::string_view("viewed", 4));
        join(std::string(200, 'x'), "", {});
        rename(&job, out);
    }"""


@pytest.mark.parametrize("cc, flags", [("gcc", ""), ("clang-19", "-fstandalone-debug")])
def test_strings_of_cpp(cc, flags):
    build_text(STRINGS, "-std=c++17", "-pg", *flags.split(), name="prog.cc", cc=cc)
    cut = "x" * 95 + "..."
    assert recorded("-a", "-R", "rename@out,job->queue", "-F", "^join;^rename", "-D1").replace("::cxx11", "") == (
        f'join("a"s, "n\\0l"s, "view") = "an\\0lview"s;\njoin("{cut}"s, ""s, "") = "{cut}"s;\n'
        'rename(ADDRESS{name="job"s, queue="queue"}, ""s) = "job and enough for the heap"s, "queue";\n')


def test_a_string_laid_out_as_libcxx_does():
    """Debian's libc++-dev conflicts with libunwind-dev, so this stands in for its class."""
    build_text("""
        namespace std::__1 {
        template <class C, class T> struct basic_string { unsigned long words[3]; ~basic_string() {} };
        }
        using string = std::__1::basic_string<char, void>;
        void take(string, const string &) {}
        int main() { take({ { 'b' << 16 | 'a' << 8 | 2 << 1 } }, { { 48 | 1, 4, (unsigned long)"longer" } }); }
        """, "-pg", name="prog.cc")
    assert 'take("ab"s, "long"s);' in recorded("-A", "take")


def test_strings_of_rust():
    Path("prog.rs").write_text("""
        #![allow(unused)]
        struct User { name: String, age: u32 }
        fn take(text: &str, owned: String, lent: &String, boxed: Box<str>) -> String { owned }
        fn take_user(user: &User) -> &str { &user.name[1..] }
        fn main() {
            take(&"viewed"[..4], "owned".to_string(), &"lent".to_string(), "boxed".into());
            take_user(&User { name: "Émile".chars().rev().collect(), age: 7 });
        }""")
    run("rustc", "-g", "prog.rs")
    recorded("-A", "::take$", "-R", "::take.*", "-A", "take_user$@user,user.age")
    assert shown("-F", "::take(_user)?$", "-D1") == (
        'prog::take("view", "owned", "lent", "boxed") = "owned";\n'
        'prog::take_user(ADDRESS{name="elimÉ", age=7}, 7) = "limÉ";\n')


@pytest.mark.parametrize("limit", [1, 97, 98, 900, 1100, 65536])
def test_strings_are_whole_up_to_the_limit(limit):
    build_text(f"""#include <string.h>
        char text[65540];
        char *take(char *text) {{ return text; }}
        int main(void) {{ for (int size = {limit} - 1; size < {limit} + 2; size++) take(memset(text, 'a', size)); }}
        """, "-pg")
    texts = ["a" * (limit - 1), "a" * limit, "a" * limit + "..."]
    assert recorded("-a", "--max-string", limit) == "".join(f'take("{text}") = "{text}";\n' for text in texts)


def test_many_long_strings_are_cut_and_say_so():
    build_text("""#include <string.h>
        char text[65537];
        void take(char *a, char *b, char *c, char *d) {}
        int main(void) { memset(text, 'a', 65536); for (int i = 0; i < 9; i++) take(text, text, text, "é"); }""", "-pg")
    whole = "a" * 65536
    assert recorded("-a", "--max-string=64K") == f'take("{whole}", "{whole}", "{"a" * 97}...", "é");\n' * 9
    assert ', "...");' in recorded("-a", "--max-string=1")
    assert "64 KiB" in refusal("record", "--max-string=65537", "./prog")


def test_errno_is_shown_only_where_the_result_says_that_it_is_set():
    build_text("""#include <errno.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            char buffer[1];
            open("x", O_RDONLY), fopen("/", "w"), getcwd(buffer, 1), read(-1, 0, 0);
            int number = atoi("-1");
            getenv("absent"), access("/", F_OK);
            return number != -1 || errno != EBADF;
        }""", "-pg", "-w")
    tracer("record", "-a", "-F", "main", "-N", "__errno_location", "./prog")
    assert shown() == """open("x", O_RDONLY) = -1 ENOENT;
fopen("/", "w") = 0 EISDIR;
getcwd(ADDRESS, 1) = "NULL" ERANGE;
read(-1, 0, 0) = -1 EBADF;
atoi("-1") = -1;
getenv("absent") = "NULL";
access("/", F_OK) = 0;
"""
    assert '  retval str: NULL\n  in full: "NULL" ERANGE\n' in tracer("dump").stdout


def test_errno_in_a_static_program():
    build_text('#include <unistd.h>\nint main(void) { chdir("/absent"); }', "-static", "-w")
    tracer("record", "-a", "./prog")
    assert 'chdir("/absent") = -1 ENOENT;' in shown()


def test_each_call_of_a_long_chain_of_tail_calls_shows_the_result():
    chain = "".join(f"__attribute__((noipa)) char *f{i}(void) {{ return f{i + 1}(); }}\n" for i in range(9, -1, -1))
    build_text(f'__attribute__((noipa)) char *f10(void) {{ return "text"; }}\n{chain} int main(void) {{ f0(); }}', "-O2")
    assert recorded("-a").count('= "text";') == 11
