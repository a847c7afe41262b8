#!/usr/bin/python3
"""The systemd unit, as systemd's own tools judge it."""

import os
import re
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from weirtest import ROOT, WEIR, Skip, equal, main, test, write


def analyze(*words):
    if not shutil.which("systemd-analyze"):
        raise Skip("systemd-analyze is not installed")
    # It wants the program to exist.
    text = (ROOT / "server/weir@.service").read_text().replace("/usr/bin/weir", str(WEIR))
    unit = write("weir@bank.service", text).resolve()
    run = subprocess.run(["systemd-analyze", *words, unit], capture_output=True, text=True, check=False)
    equal(run.returncode, 0, run.stderr)
    return run.stdout


@test
def verify():
    """systemd-analyze verify finds nothing wrong"""
    equal(analyze("verify", "--recursive-errors=no", "--man=no"), "")


@test
def security():
    """systemd-analyze security scores the unit under 2"""
    score = re.search(r"Overall exposure level for \S+ ([0-9.]+)", analyze("security", "--offline=true"))
    assert float(score[1]) < 2, score[0]


main()
