"""Static C++ and Rust programs on musl. Debian has neither toolchain, so they are put together here."""

import os
import re
import shutil
from pathlib import Path

import pytest
from archive import CACHE
from support import call_counts, run, tracer

pytestmark = [pytest.mark.stress,
              pytest.mark.skipif(not shutil.which("micromamba"), reason="the toolchains need micromamba")]
MACHINE = os.uname().machine
MODES = ["trace", "profile", "blocks"]
BUILD_SECONDS = 1800

CPP = r"""
#include <iostream>
#include <stdexcept>
#include <thread>
#include <vector>
struct Guard { __attribute__((noinline)) ~Guard() { asm volatile(""); } };
__attribute__((noinline)) void fail(int n) { Guard guard; if (n % 2) throw std::runtime_error("planned"); }
__attribute__((noinline)) int attempt(int n) { try { fail(n); return 0; } catch (const std::exception &) { return 1; } }
int main()
{
    int caught[4] = {};
    std::vector<std::thread> threads;
    for (int &count : caught)
        threads.emplace_back([&count] { for (int i = 0; i < 50; i++) count += attempt(i); });
    for (auto &thread : threads)
        thread.join();
    std::cout << caught[0] + caught[1] + caught[2] + caught[3] << std::endl;
}"""

RUST = r"""
struct Guard;
impl Drop for Guard { #[inline(never)] fn drop(&mut self) { std::hint::black_box(0); } }
#[inline(never)] fn fail(n: usize) { let _guard = Guard; if n % 2 == 1 { panic!("planned") } }
#[inline(never)] fn attempt(n: usize) -> usize { std::panic::catch_unwind(|| fail(n)).is_err() as usize }
fn main() {
    std::panic::set_hook(Box::new(|_| ()));
    let threads: Vec<_> = (0..4).map(|_| std::thread::spawn(|| (0..50).map(attempt).sum::<usize>())).collect();
    println!("{}", threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>());
}"""


def package(name, version):
    if not (CACHE / name / "conda-meta").exists():
        run("micromamba", "create", "-y", "-p", CACHE / name, "-c", "conda-forge", f"{name}={version}")
    return CACHE / name


@pytest.fixture(scope="module")
def cpp_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    (folder / "prog.cc").write_text(CPP)
    run(package("zig", "0.13.0") / "bin/zig", "c++", "-target", f"{MACHINE}-linux-musl", "-O0",
        "-fno-sanitize=undefined", "prog.cc", "-o", "prog", cwd=folder, timeout=BUILD_SECONDS)
    return folder / "prog"


@pytest.fixture(scope="module")
def rust_program(cpp_program):
    """Its standard library is built from source, and linked as rustup's is, with LLVM's unwinder."""
    folder, target = CACHE / "rust-musl", f"{MACHINE}-unknown-linux-musl"
    sources = package("rust-src", run("rustc", "-V").stdout.split()[1]) / "lib/rustlib/src/rust/library"
    zig_cache = re.search(r'"global_cache_dir": "(.*)"', run(CACHE / "zig/bin/zig", "env").stdout)[1]
    unwinder = next(Path(zig_cache).glob("o/*/libunwind.a")).parent
    if not (folder / "vendor").exists():
        (folder / "src").mkdir(parents=True, exist_ok=True)
        shutil.copytree(sources, folder / "library", dirs_exist_ok=True, ignore=shutil.ignore_patterns("Cargo.lock"))
        # Only Debian's sources have the crates that the library depends on.
        run("sh", "-c", "apt-get download rust-web-src && dpkg-deb --fsys-tarfile rust-web-src_*.deb |"
            "tar x --wildcards --strip-components=5 './usr/src/*/library/vendor'", cwd=folder)
    (folder / "Cargo.toml").write_text('[package]\nname = "prog"\nedition = "2021"\n[profile.dev]\ndebug = false\n')
    (folder / "src/main.rs").write_text(RUST)
    flags = f"-C linker=musl-gcc -C link-self-contained=no -C relocation-model=static -L {unwinder}"
    settings = {"RUSTC_BOOTSTRAP": "1", "RUSTFLAGS": flags, "__CARGO_TESTS_ONLY_SRC_ROOT": str(folder / "library")}
    run("cargo", "build", "--offline", "--config", 'source.crates-io.replace-with="debian"', "--config",
        'source.debian.directory="vendor"', "-Zbuild-std=std,panic_unwind", "--target", target,
        cwd=folder, timeout=BUILD_SECONDS, env={**os.environ, **settings})
    return folder / "target" / target / "debug/prog"


def check(program, mode, prefix, cleanup):
    assert tracer("record", f"--mode={mode}", "--no-libcall", program).stdout == "100\n"
    counts = call_counts()
    assert counts[prefix + "attempt"] == counts[prefix + "fail"] == 200
    assert [calls for name, calls in counts.items() if re.search(cleanup, name)] == [200]
    assert not [name for name in counts if re.search(r"libunwind|^__(libc_malloc_impl|copy_tls)$", name)]
    assert "has gaps" not in tracer("info").stdout
    if mode == "trace":
        # Frames that were unwound and left open would put later calls ever deeper.
        listing = tracer("replay", "-f", "none").stdout
        assert len(set(re.findall(rf"^( *){prefix}attempt\(", listing, re.M))) == 1


@pytest.mark.parametrize("mode", MODES)
def test_cpp_with_exceptions_and_threads(cpp_program, mode):
    check(cpp_program, mode, "", "~Guard")


@pytest.mark.parametrize("mode", MODES)
def test_rust_with_panics_and_threads(rust_program, mode):
    check(rust_program, mode, "prog::", r"^<prog::Guard\b.*>::drop$")
