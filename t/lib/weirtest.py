"""What the end-to-end tests share: TAP output, the real binary, and a folder of their own.

A test file marks functions with @test and ends with main(). Each function runs in a fresh
temporary folder, and its docstring, the promise that it checks, is its name in the output.
Words on the command line choose the tests whose function names hold them.
"""

import decimal
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time
import traceback

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("WEIR_BUILD", ROOT / "build/release"))
WEIR = BUILD / "weir"
SANITIZED = BUILD.name in ("asan", "tsan")
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"
SEED = int(os.environ.get("WEIR_SEED", "1"))
TIMEOUT_SECONDS = 300

# A sanitizer's report must not pass for the status of bad input.
for _name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
    os.environ.setdefault(_name, "exitcode=66:halt_on_error=1")
# A program that runs as another user, or under a limit, may be unable to save its counts of lines.
os.environ.setdefault("GCOV_ERROR_FILE", os.devnull)

_tests = []


class Skip(Exception):
    """Raised with the reason why a test cannot run here."""


def test(function):
    _tests.append(function)
    return function


def corpus(path=""):
    """A path in the corpus of real data; skips the test when the corpus is absent."""
    if not (SHARED / "corpus").is_dir():
        raise Skip("../shared/corpus is absent")
    return SHARED / "corpus" / path


def parse_json(text):
    """Decimals stay exact."""
    return json.loads(text, parse_float=decimal.Decimal)


def parse_lines(data):
    return [parse_json(line) for line in data.split(b"\n") if line]


class Result:
    def __init__(self, process):
        self.status = process.returncode
        self.out = process.stdout
        self.err = process.stderr.decode(errors="replace")

    @property
    def changes(self):
        return parse_lines(self.out)

    def says(self, *phrases):
        for phrase in phrases:
            assert phrase in self.err, f"{phrase!r} is not in the message: {self.err}"
        return self


def weir(*arguments, status=0, stdin=b"", env=None):
    """Runs the binary and checks its exit status, unless that is None."""
    command = [str(WEIR), *map(str, arguments)]
    result = Result(subprocess.run(command, input=stdin, capture_output=True, check=False,
                                   env={**os.environ, **(env or {})}, timeout=TIMEOUT_SECONDS))
    assert status is None or result.status == status, \
        f"status {result.status}, not {status}, from {' '.join(command)}\n{result.err}"
    return result


def write(path, contents):
    path = pathlib.Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def equal(actual, expected, what="values"):
    """For sequences, shows the first place where they differ."""
    if actual == expected:
        return
    if isinstance(actual, list) and isinstance(expected, list):
        for i, (got, wanted) in enumerate(zip(actual, expected)):
            equal(got, wanted, f"{what}[{i}]")
        equal(len(actual), len(expected), f"lengths of {what}")
    raise AssertionError(f"{what} differ\n     got {actual!r:.2000}\nexpected {expected!r:.2000}")


def wait_for(condition, what, seconds=60):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def main():
    chosen = [t for t in _tests if all(word in t.__name__ for word in sys.argv[1:])]
    failures = 0
    print(f"1..{len(chosen)}")
    for number, function in enumerate(chosen, 1):
        name = " ".join(function.__doc__.split()).replace("#", "\\#")
        with tempfile.TemporaryDirectory(prefix="weir-test-") as folder:
            os.chdir(folder)
            try:
                function()
                print(f"ok {number} - {name}", flush=True)
            except Skip as reason:
                print(f"ok {number} - {name} # SKIP {reason}", flush=True)
            except Exception:
                failures += 1
                print(f"not ok {number} - {name}", flush=True)
                for line in [f"WEIR_SEED={SEED}", *traceback.format_exc().splitlines()]:
                    print(f"# {line}", file=sys.stderr)
            os.chdir(ROOT)
    sys.exit(1 if failures else 0)
