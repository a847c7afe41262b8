#!/usr/bin/python3
"""`make install`, and the pages that a reader follows with no checkout."""

import os
import pathlib
import re
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from terminal import Terminal, sessions
from weirtest import BUILD, ROOT, SANITIZED, Skip, equal, main, test, weir, write


def make(*words, status=0):
    """With the programs under test, as they are. What else make builds goes into this folder."""
    out = pathlib.Path("out").resolve()
    built = [out / "weir", out / "SQDICDCL.so"]
    if not out.exists():
        (out / "server").mkdir(parents=True)
        for link in built:
            link.symlink_to(BUILD / link.name)
    run = subprocess.run(["make", "-C", ROOT, f"OUT={out}", *(f"--assume-old={path}" for path in built), *words],
                         capture_output=True, text=True, check=False, env={"PATH": os.environ["PATH"]}, umask=0o077)
    equal(run.returncode, status, run.stderr)
    return run.stderr


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in pathlib.Path(folder).rglob("*") if path.is_file())


def follow(page):
    """Installs, then types the installed page in an empty home."""
    prefix = pathlib.Path("prefix").resolve()
    make("install", f"PREFIX={prefix}")
    os.mkdir("home")
    os.chdir("home")
    steps = [step for session in sessions(prefix / "share/doc/weir/docs" / page) for step in session]
    with Terminal(env={**os.environ, "PATH": f"{prefix}/bin:/usr/bin:/bin"}) as terminal:
        terminal.follow(steps)
    return steps


@test
def tutorial():
    """the tutorial's commands print what it shows"""
    equal(follow("tutorial.md")[-1].shown, "identical")


@test
def exit_library():
    """a COBOL program captures through the installed exit, as its page shows"""
    if SANITIZED or not shutil.which("cobc"):
        raise Skip("it needs cobc, and an exit without a sanitizer")
    assert "changes" in follow("exit.md")[-1].shown


@test
def staged():
    """files go under DESTDIR, name only PREFIX, and are readable whatever the umask"""
    stage = pathlib.Path("a stage").resolve()
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/cdc")
    prefix = stage / "opt/cdc"
    equal(len(files_in(stage)), len(files_in(prefix)))
    equal([name for name in files_in(prefix) if not name.startswith(("share/doc/", "share/man/"))],
          ["bin/weir", "include/weir/weir_exit.h", "include/weir/xpcb.cpy", "include/weir/xsdb.cpy",
           "lib/systemd/system/weir@.service", "lib/sysusers.d/weir.conf", "lib/tmpfiles.d/weir.conf",
           "lib/weir/SQDICDCL.so", "share/bash-completion/completions/weir"])
    equal((prefix / "share/man/man1/weir-mark-saved.1").read_bytes(), weir("mark-saved", "--help=man").out)
    assert "\nExecStart=/opt/cdc/bin/weir run " in (prefix / "lib/systemd/system/weir@.service").read_text()
    assert " /opt/cdc/share/doc/weir." in (prefix / "share/man/man1/weir.1").read_text()
    equal({path.stat().st_mode & 0o777 for path in stage.rglob("*")}, {0o644, 0o755})


@test
def uninstall():
    """uninstall removes all that install put there, and nothing else"""
    stage = pathlib.Path("a stage").resolve()
    make("install", f"DESTDIR={stage}")
    write(stage / "usr/local/lib/weir/OTHER.so", "")
    make("uninstall", f"DESTDIR={stage}")
    equal(files_in(stage), ["usr/local/lib/weir/OTHER.so"])
    equal(list(stage.rglob("weir")), [stage / "usr/local/lib/weir"])


@test
def refusals():
    """a PREFIX that the unit cannot hold, or a program that cannot run here, installs nothing"""
    stage = f"DESTDIR={os.getcwd()}/stage/"
    assert "set NATIVE_WEIR" in make("install", stage, "NATIVE_WEIR=false", status=2)
    for prefix in ("local", "/opt/my tools", "/opt/a,b"):
        assert "PREFIX must be" in make("install", stage, f"PREFIX={prefix}", status=2)
    assert not os.path.exists("stage")


@test
def user_and_folders():
    """systemd's tools make the unit's user and folders from the installed files"""
    if not shutil.which("systemd-sysusers") or os.getuid() != 0:
        raise Skip("it needs systemd's tools, and root")
    root = pathlib.Path("root").resolve()
    make("install", f"DESTDIR={root}")
    (root / "etc").mkdir()
    subprocess.run(["systemd-sysusers", f"--root={root}"], check=True, capture_output=True)
    subprocess.run(["systemd-tmpfiles", f"--root={root}", "--create"], check=True, capture_output=True)
    assert re.search(r"^weir:x:.*:/var/lib/weir:\S+/nologin$", (root / "etc/passwd").read_text(), re.MULTILINE)
    assert (root / "var/lib/weir").is_dir() and (root / "etc/weir").is_dir()


@test
def package_agrees():
    """debian/ has the program's version, and asks for the libraries that bootstrap installs"""
    equal(re.match(r"weir \((.*?)\)", (ROOT / "debian/changelog").read_text())[1], weir("--version").out.decode().split()[1])
    installed = re.search(r"^build_packages='(.*?)'", (ROOT / "bootstrap").read_text(), re.MULTILINE | re.DOTALL)[1]
    equal(re.findall(r"^ (\S+-dev),$", (ROOT / "debian/control").read_text(), re.MULTILINE),
          sorted(set(re.findall(r"\S+-dev", installed)) - {"libc6-dev"}), "Build-Depends in debian/control")


main()
