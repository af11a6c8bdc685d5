"""From a release archive, through a clone, to an installed tracer that an ordinary user runs."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from scripting import check_examples, environment_for
from support import TOP, build, run

# The outer make's settings are not a user's.
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if not name.startswith(("MAKE", "MFLAGS", "GIT_"))}
AS_USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def make(directory, *words):
    run("make", f"-j{os.cpu_count()}", "-C", directory, *words, env=ENVIRONMENT, timeout=1800)


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def place():
    """A directory that any user can reach, which pytest's are not."""
    with tempfile.TemporaryDirectory(prefix="tracer-install-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


def clone_release(place):
    make(place, "-f", TOP / "Makefile", f"srcdir={TOP}", "dist")
    archive, = (place / "build").glob("tracer-*.tar.gz")
    run("tar", "-xf", archive, "-C", place)
    source = place / archive.name.removesuffix(".tar.gz")
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (["init"], ["add", "."], ["commit", "-m", "Release"]):
        run(*git, *words, env=ENVIRONMENT)
    run("git", "clone", source.as_uri(), place / "checkout", env=ENVIRONMENT)
    shutil.rmtree(source)
    return place / "checkout"


def use(prefix, place):
    home = Path(tempfile.mkdtemp(dir=place))
    home.chmod(0o777)
    program = build("call_paths.c", "-pg", output=home / "prog")

    def as_user(*words):
        return run(*words, cwd=home, env={"HOME": str(home), "PATH": f"{prefix}/bin:/usr/bin:/bin", **environment_for(prefix)},
                   **AS_USER).stdout
    as_user("tracer", "record", program)
    assert "} /* main */" in as_user("tracer", "replay")
    assert " 6  leaf\n" in as_user("tracer", "report")
    assert as_user("tracer", "order").split()[:2] == ["main", "top"]
    assert "Flame graph" in as_user("tracer", "view", "-o", "-")
    for page, word in (("tracer", "COMMANDS"), ("tracer-graph", "srcline"), ("tracer.data", "chunk")):
        assert word in as_user("man", "-M", prefix / "share/man", page)
    # pkg-config escapes the space in a prefix, which only eval heeds.
    check_examples(home, lambda line: as_user("sh", "-c", 'eval "' + line.replace('"', '\\"') + '"'))


def test_install_and_package(place):
    """One test, since each part needs the same slow build."""
    checkout = clone_release(place)
    run("./configure", "--prefix=/opt/tracer", "CFLAGS=-O0", cwd=checkout, env=ENVIRONMENT)
    make(checkout, "install", f"DESTDIR={place}/stage it")
    shutil.copytree(place / "stage it/opt/tracer", place / "moved here")
    assert {"share/bash-completion/completions/tracer", "share/zsh/site-functions/_tracer",
            "share/doc/tracer/viewing.md"} < files_under(place / "moved here")
    (place / "stage it/opt/tracer/bin/other").touch()
    make(checkout, "uninstall", f"DESTDIR={place}/stage it")
    assert files_under(place / "stage it") == {"opt/tracer/bin/other"}

    make(checkout, "deb")
    package, = (shutil.move(path, place) for path in (checkout / "build").glob("tracer_*.deb"))
    shutil.rmtree(checkout)
    run("lintian", "--fail-on", "error,warning", package)
    depends = run("dpkg-deb", "--field", package, "Depends").stdout.strip()
    assert "libelf1" in depends and "libncursesw6" in depends and "libcapstone" in depends
    run("apt-get", "--simulate", "install", package)
    # The machine's own packages meet those dependencies; the new root has none.
    (place / "root/var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={place}/root", "--log=/dev/null", "--force-not-root,depends,bad-path",
        "--install", package)

    use(place / "moved here", place)
    use(place / "root/usr", place)
