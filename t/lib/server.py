"""Makes a cab in the test's folder, runs the real server on it, and reads what it delivered."""

import contextlib
import os
import pathlib
import signal
import subprocess

from simulation import BANK
from weirtest import TIMEOUT_SECONDS, WEIR, Skip, parse_json, wait_for, weir

CAB = "bank.cab"


def create(*flags, sources=None, cab=CAB):
    """`sources` is {member: folder}; by default IMS1 in logs/."""
    sources = sources or {"IMS1": "logs"}
    for folder in sources.values():
        pathlib.Path(folder).mkdir(parents=True, exist_ok=True)
    weir("create", cab, *(f"--source={name}={path}" for name, path in sources.items()), *flags)


def add(engine, *flags, described=BANK, cab=CAB):
    """Unless the flags say otherwise, it writes a chain in a folder of its own name."""
    weir("add", cab, f"--engine={engine}", *described, f"--to={engine}/", *flags)


def edit_by_hand(old, new):
    cab = pathlib.Path(CAB)
    assert old in cab.read_text()
    cab.write_text(cab.read_text().replace(old, new))


def run_until_idle(*flags, status=0, cab=CAB):
    return weir("run", "--until-idle", *flags, cab, status=status)


def killed_at(call, count, paths=()):
    """Runs the server, and kills it as any one thread is about to make that system call for the
    `count`th time, or to make it on one of `paths`. False if it became idle first."""
    command = ["strace", "-f", "-o/dev/null", f"-etrace={call}", *(f"-P{path}" for path in paths),
               f"-einject={call}:signal=KILL:when={count}", WEIR, "run", "--until-idle", CAB]
    # LeakSanitizer needs ptrace for itself.
    environment = {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}
    run = subprocess.run(command, capture_output=True, check=False, env=environment, text=True,
                         timeout=TIMEOUT_SECONDS)
    assert run.returncode in (0, -signal.SIGKILL) and "weir: error" not in run.stderr, run.stderr
    return run.returncode != 0


def kill_until(condition, name, checkpoints=1):
    """Kills runs by the engine's own progress, so that no stall can let the moment pass. In the first
    it stores so many checkpoints, and writes the output of the next; in each later run, one more.
    It must have run before."""
    slots = list(pathlib.Path(f"{CAB}.state/engines").resolve().glob(f"{name}.*/checkpoint.?"))
    while not condition():
        checkpoints += 1  # The first time, for the one that every start stores.
        assert killed_at("pwrite64", checkpoints + 1, slots), f"{name} has delivered everything"


def display(cab=CAB):
    return parse_json(weir("display", cab, "--json").out)


def named(items, name):
    return next(item for item in items if item["name"] == name)


def engine(name, cab=CAB):
    return named(display(cab)["engines"], name)


def source(name="IMS1", cab=CAB):
    return named(display(cab)["sources"], name)


def receivers(folder):
    return sorted(pathlib.Path(folder).glob("[!.]*"))


def delivered(folder):
    """The files of a chain, concatenated."""
    return b"".join(path.read_bytes() for path in receivers(folder))


def needs_attributes():
    try:
        os.setxattr(".", "user.test", b"1")
    except OSError:
        raise Skip("this file system has no extended attributes") from None


def converted(*flags, sources=None, described=BANK):
    """What `weir convert` makes of the same logs."""
    named_sources = (sources or {"IMS1": "logs"}).items()
    return weir("convert", *described, *flags,
                *(f"--source={name}={path}" for name, path in named_sources)).out


class Server:
    """`weir run` in the background. As a context, it waits until the server answers, and in the
    end stops it and expects status 0. Its messages gather in server.log."""

    def __init__(self, *flags, cab=CAB, **how):
        self.cab = cab
        with open("server.log", "ab") as log:
            self.process = subprocess.Popen([WEIR, "run", *map(str, flags), cab], stderr=log, **how)

    def __enter__(self):
        try:
            self.wait_for(lambda: display(self.cab)["state"] != "down", "the server to answer")
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, fault, *_):
        if fault:
            self.kill()
        elif self.process.returncode is None:
            self.stop()

    @property
    def log(self):
        return pathlib.Path("server.log").read_text(errors="replace")

    def wait_for(self, condition, what, **how):
        def alive_and_met():
            assert self.process.poll() is None, f"the server ended before {what}:\n{self.log}"
            return condition()
        return wait_for(alive_and_met, what, **how)

    def wait_for_changes(self, name, count, **how):
        """Until the engine has made at least so many durable."""
        self.wait_for(lambda: engine(name, self.cab)["changes"] >= count,
                      f"{count} changes of {name}", **how)

    def verb(self, *words, status=0):
        return weir(words[0], self.cab, *words[1:], status=status)

    def peak_bytes(self):
        status = pathlib.Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])

    def wait(self, status=0):
        found = self.process.wait(TIMEOUT_SECONDS)
        assert found == status, f"status {found}, not {status}, from the server:\n{self.log}"

    def stop(self):
        self.process.terminate()
        self.wait()

    def kill(self):
        """kill -9. False if it had ended already."""
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        return self.process.wait() == -signal.SIGKILL
