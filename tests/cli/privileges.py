"""For the tests that become another user, or need what a system may forbid."""

import os

import pytest
from support import run

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def skip_unless_runs(*command, needs):
    if run(*command, status=None).returncode:
        pytest.skip(f"needs {needs}")
