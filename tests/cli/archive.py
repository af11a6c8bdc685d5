"""Downloads from Debian's archive, with no need of root and no change to apt's settings."""

import os
import platform
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tracer"


def own_repository():
    """The address and suite that this system installs from, however apt lists them."""
    targets = subprocess.check_output(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)",
                                       "Identifier: Packages", "Component: main"], text=True)
    suites = (platform.freedesktop_os_release()["VERSION_CODENAME"], "oldstable", "stable", "testing", "unstable", "sid")
    return next(words for words in map(str.split, targets.splitlines()) if words[1] in suites)


@contextmanager
def downloaded(kind, *packages, suite=None, architecture=None):
    """A temporary directory in the cache with the packages' files. `kind` is "deb" or "deb-src"."""
    address, own_suite = own_repository()
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        work = Path(name)
        (work / "lists/partial").mkdir(parents=True)
        (work / "sources.list").write_text(
            f"{kind} [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {address} {suite or own_suite} main\n")
        apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={work}/sources.list", "-oDir::Etc::SourceParts=/dev/null",
               f"-oDir::State::Lists={work}/lists", "-oDir::State::status=/dev/null", f"-oDir::Cache={work}"]
        if architecture:
            apt += [f"-oAPT::Architecture={architecture}", f"-oAPT::Architectures={architecture}"]
        fetch = ["download"] if kind == "deb" else ["source", "--download-only"]
        for words in ["update"], [*fetch, *packages]:
            result = subprocess.run([*apt, *words], capture_output=True, text=True, cwd=work)
            assert result.returncode == 0, f"cannot download {' and '.join(packages)}:\n{result.stderr}"
        yield work


def unpacked(name, *packages, finish, **source):
    """A directory of the cache with the packages' files. `finish` is given it once, before it gets that name."""
    root = CACHE / name
    if not root.exists():
        with downloaded("deb", *packages, **source) as work:
            for package in work.glob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", package, work / "root"], check=True)
            finish(work / "root")
            if not root.exists():
                (work / "root").rename(root)
    return root


def unstable(*packages, architecture=None):
    """Where those packages of Debian unstable lie unpacked."""
    return unpacked("-".join(filter(None, ["unstable", packages[0], architecture])), *packages, suite="unstable",
                    architecture=architecture, finish=lambda root: (root / "lib").symlink_to("usr/lib"))
