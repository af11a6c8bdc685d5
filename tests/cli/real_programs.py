"""Short command lines of Debian's programs, each of which unwinds, switches stacks, collects or compiles."""

LUA = """
local n = 0
for i = 1, 300 do if not pcall(error, "x") then n = n + 1 end end
local next_number = coroutine.wrap(function() for i = 1, 300 do pcall(coroutine.yield, i) end end)
for i = 1, 300 do n = n + next_number() end
print(pcall(table.sort, {3, 2, 1}, function() error("in a callback", 0) end))
for i = 1, 20000 do n = n + #tostring(i) end
collectgarbage()
print(n)
"""
PYTHON = """
import gc, signal, threading
def numbers():
    for i in range(2000):
        try: yield 1 // (i % 3)
        except ZeroDivisionError: yield 7
signal.signal(signal.SIGUSR1, lambda *_: print("signal"))
signal.raise_signal(signal.SIGUSR1)
thread = threading.Thread(target=lambda: print(sum(numbers())))
thread.start(); thread.join(); gc.collect()
raise SystemExit(3)
"""
JAVASCRIPT = """
var sum = 0;
for (var i = 0; i < 20000; i++) try { if (i % 100 == 0) null.x; sum += [i, "" + i][1].length } catch (e) { sum++ }
console.log(sum, /(a+)+b/.test("aaaaaaaab"), JSON.stringify({a: [3, 1, 2].sort()}))
"""
SCHEME = """
(define (count n) (if (= n 0) 0 (+ (call/cc (lambda (k) (k (length (make-list 9 n))))) (count (- n 1)))))
(display (count 300))
(display (call/cc (lambda (k) (with-exception-handler (lambda (e) (k 'caught)) (lambda () (car (count 0)))))))
"""
RUBY = """
fibers = (1..3).map { |n| Fiber.new { 50.times { |i| Fiber.yield i * n } } }
p (1..50).map { fibers.map(&:resume).inject(:+) }
p (1..200).count { |i| begin; 1 / (i % 2); rescue ZeroDivisionError; false; end }
GC.start
"""
SHELL = 'trap "echo trapped" USR1; kill -USR1 $$; f() { return 3; }; f; echo $? $(echo a | cat); (: ${u?}); exit 4'

# What the commands read, by file name.
FILES = {
    "a.lua": LUA, "a.py": PYTHON, "a.js": JAVASCRIPT, "a.scm": SCHEME, "a.rb": RUBY,
    "text": "".join(f"line {i * 7919 % 1000} of text\n" for i in range(1000)),
    "a.c": 'int printf(const char *, ...);\nint f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }\n'
           'int main(void) { printf("%d\\n", f(15)); return 5; }\n',
    "a.ll": "define i32 @main() {\n  %sum = add i32 2, 4\n  ret i32 %sum\n}\n",
    "a.ml": 'let () = try ignore (List.init 9999 string_of_int); Gc.compact (); raise Exit\n'
            'with Exit -> print_string "caught"',
    "a.cs": "class A { static void Main() { object o = null; try { o.ToString(); }"
            ' catch (System.Exception) { System.GC.Collect(); System.Console.Write("caught"); } } }',
    "A.java": "class A { public static void main(String[] a) { Object o = null; try { o.hashCode(); }"
              ' catch (Exception e) { System.gc(); System.out.print("caught"); } } }',
    "a.tcl": "proc p {} { for {set i 0} {1} {incr i} { yield $i } }; coroutine c p\n"
             "for {set i 0} {$i < 100} {incr i} { catch { error [c] } last }; puts $last",
    "a.cmake": 'math(EXPR n "6 * 7")\nmessage(STATUS ${n})\nmath(EXPR n "1 / 0")\n',
    "a.html": "<table>" + "<tr><td>a<td><b>b</b>" * 200 + "</table>",
    "a.pcre": "/(a|b)+(?=c)/jit\n  ababababc\n  abd\n",
    "a.bc": "scale = 60; 4 * a(1); 1 / 0\n",
    "a.m4": "define(`f', `ifelse($1, 0, 1, `eval($1 * f(decr($1)))')')f(10)\n",
    "Makefile": "all: $(addprefix t,1 2)\nt%:\n\t@echo $@ $(shell echo x); test $@ = t1\n",
    "race.c": """
#include <pthread.h>
#include <string.h>
char shared[64];
volatile int size = 64;
__attribute__((noinline)) void benign(void) { memset(shared, 1, size); }
void *run(void *unused) { benign(); return unused; }
int main(void) { pthread_t t; pthread_create(&t, 0, run, 0); benign(); pthread_join(t, 0); }
""",
    "leak.c": """
#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void benign(void) { kept = malloc(9); kept = 0; }
int main(void) { for (int i = 0; i < 9; i++) benign(); }
""",
    "overflow.c": "int main(int count, char **words) { return 0x7fffffff + count; }",
    "races": "race:benign\n",
    "leaks": "leak:benign\n",
    "fibers.cc": """
#include <boost/context/fiber.hpp>
#include <cstdio>
using boost::context::fiber;
int main() {
    fiber counter{[](fiber &&caller) {
        for (int i = 0; i < 999; i++) { std::printf("%d\\n", i); caller = std::move(caller).resume(); }
        return std::move(caller);
    }};
    for (int i = 0; i < 100; i++) counter = std::move(counter).resume();
}
""",
}

ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "TSAN_OPTIONS": "suppressions=races",
    "LSAN_OPTIONS": "suppressions=leaks:print_suppressions=0",
}

# What a script that starts the real program needs.
RECORD_OPTIONS = {"erlang": ["--exe", "beam.smp"]}

# Each: the status that it ends with, its command, and any command that has to come first.
PROGRAMS = {
    "luajit": (0, "luajit a.lua"),
    "luajit-interpreter": (0, "luajit -joff a.lua"),
    "nvim": (0, "nvim --clean --headless -c 'luafile a.lua' -c 'lua error(1)' -c quit"),
    "tarantool": (0, """tarantool -e 'dofile("a.lua") local fiber = require("fiber")
                        for i = 1, 9 do fiber.create(function() fiber.yield() print(pcall(box.error, 1, i)) end) end
                        fiber.yield() os.exit()'"""),
    "lua": (0, "lua5.4 a.lua"),
    "php": (0, """php -n -r '$f = new Fiber(function() { for (;;) try { Fiber::suspend(1); } catch (Error) {} });
                  $n = $f->start(); for ($i = 0; $i < 99; $i++) $n += $f->throw(new Error); echo $n;'"""),
    "python": (3, "python3 -S a.py"),
    "pypy": (3, "pypy3 -S a.py"),
    "ruby": (0, "ruby --disable-gems a.rb"),
    "mruby": (0, "mruby a.rb"),
    "perl": (0, """perl -e 'for (1..500) { eval { @a = sort { die "x" } 1, 2 }; $n++ if $@ =~ /^(x|y)+/ } print $n'"""),
    "tcl": (0, "tclsh8.6 a.tcl"),
    "node": (0, "node a.js"),
    "duktape": (0, "duk a.js"),
    "java": (0, "java -Xshare:auto -XX:-UsePerfData A", "java -m jdk.compiler/com.sun.tools.javac.Main A.java"),
    "mono": (0, "mono a.exe", "mcs a.cs"),
    "guile": (0, "guile-3.0 --no-auto-compile a.scm"),
    "chez": (0, "chezscheme --script a.scm"),
    "sbcl": (0, """sbcl --noinform --non-interactive --no-userinit
                   --eval '(progn (make-list 99999) (gc) (print (ignore-errors (car (read-from-string "1")))))'"""),
    "ocaml": (0, "ocamlrun /usr/bin/ocaml a.ml"),
    "erlang": (0, """erl -noshell +S 1 +sbwt none -eval
                     'io:write(element(1, catch lists:sum(lists:seq(1, 9999)) div length([]))), halt().'"""),
    "prolog": (0, "swipl -g 'catch(atom_length(_, _), _, write(caught)), numlist(1, 999, L), garbage_collect, "
                  "last(L, X), write(X)' -t halt"),
    "go": (0, "go list -f {{.Imports}} errors"),
    "lli": (6, "lli-19 a.ll"),
    "tcc": (5, "tcc -run a.c"),
    "qemu": (5, "qemu-aarch64 ./prog", "aarch64-linux-gnu-gcc -static a.c -o prog"),
    "pcre2": (0, "pcre2test -q a.pcre"),
    "ripgrep": (0, r"rg -j2 -c '\d{2}7\b' text"),
    "grep": (0, r"grep -cP '\d{2}7\b' text"),
    "sed": (0, r"sed -nE 's/line (.)\1+ /\1/p' text"),
    "gawk": (2, "gawk '{ n[$2 % 7]++ } END { print n[3]; print 1 / n[9] }' text"),
    "jq": (5, """jq -n '[range(99) | try error catch .] | add, error("end")'"""),
    "bc": (0, "bc -l a.bc"),
    "m4": (0, "m4 a.m4"),
    "bash": (4, f"bash -c '{SHELL}'"),
    "dash": (4, f"dash -c '{SHELL}'"),
    "zsh": (4, f"zsh -fc '{SHELL}'"),
    "make": (2, "make"),
    "cmake": (1, "cmake -P a.cmake"),
    "git": (1, "git diff --no-index --stat text a.c"),
    "sqlite": (1, "sqlite3 :memory: 'with n(i) as (select 1 union select i + 1 from n limit 999) "
                  "select sum(i) from n; select missing'"),
    "vim": (0, "vim.basic -es -u NONE -c 'sort n' -c 'try | call X() | catch | 3print | endtry' -c 'quit!' text"),
    "w3m": (0, "w3m -dump a.html"),
    "gdb": (0, "gdb -nx -batch -ex 'print missing' -ex 'print 1 / 0' -ex 'print 6 * 7'"),
    "xz": (0, "xz -T2 --block-size=4096 -c text"),
    "sort": (0, "sort -k2n text"),
    "objdump": (0, "objdump -d prog.o", "gcc -c a.c -o prog.o"),
    "boost-context": (0, "./prog", "g++ -O2 fibers.cc -lboost_context -o prog"),
    "tsan": (0, "./prog", "gcc -g -O1 -fsanitize=thread race.c -o prog"),
    "tsan-clang": (0, "./prog", "clang-19 -g -O1 -fsanitize=thread race.c -o prog"),
    "lsan": (0, "./prog", "gcc -g -O1 -fno-omit-frame-pointer -fsanitize=leak leak.c -o prog"),
    "asan": (0, "./prog", "gcc -g -O1 -fno-omit-frame-pointer -fsanitize=address leak.c -o prog"),
    "asan-clang": (0, "./prog", "clang-19 -g -O1 -fno-omit-frame-pointer -fsanitize=address leak.c -o prog"),
    "msan": (0, "./prog", "clang-19 -g -O1 -fsanitize=memory leak.c -o prog"),
    "ubsan": (1, "./prog", "gcc -fsanitize=undefined -fno-sanitize-recover overflow.c -o prog"),
}
