#!/usr/bin/python3
"""With no option set, Weir shows its data and secrets to nobody else, and is built hardened."""

import os
import pathlib
import re
import stat
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import scripting
import spooling
from imslog import ebcdic, frame, unload
from server import CAB, Server, add, create, display, run_until_idle
from simulation import BANK, simulate
from weirtest import BUILD, WEIR, Skip, equal, main, test, wait_for, weir, write

SECRET = "s3cret-Tr0ub4dor-and-more"


def everything():
    return [path for path in pathlib.Path().rglob("*") if not path.is_symlink()]


def open_files(pid):
    """Their modes, by name. Temporary ones end in "(deleted)"."""
    found = {}
    for link in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        try:
            found[os.readlink(link)] = stat.S_IMODE(link.stat().st_mode)
        except FileNotFoundError:
            pass
    return found


def holders(text):
    return [str(path) for path in everything() if path.is_file() and text.encode() in path.read_bytes()]


@test
def permissions():
    """under umask 000 others get no access to anything, the group cannot write, and state is private"""
    os.umask(0)
    simulate("--to=deep/logs/", "--changes=3000", "--unload=bank.unload")
    for flags in (["--to=one.jsonl"], ["--to=made/json/", "--compress"], ["--to=avro/", "--format=avro"]):
        weir("convert", *BANK, *flags, "deep/logs")
    spooling.make_spool(spooling.shop())
    os.remove("shop.dbd")
    weir("mark-saved", next(pathlib.Path("avro").iterdir()))
    weir("create", CAB, "--source=IMS1=deep/logs", "--size=64K", "--retpd=1")
    add("files")
    add("slow", "--max-rate=1")
    parts = ("weir.log", "control", ".offload", ".rcv", "checkpoint", ".saved/", "spool/", ".open")
    weir("mount", CAB, "--ptk=14")
    try:
        weir("start", CAB)
        for part in parts:
            wait_for(lambda: any(part in str(path) for path in everything()), part)
        weir("pause", CAB)
        modes = {str(path): stat.S_IMODE(path.stat().st_mode) for path in everything()
                 if not path.name.endswith(".new")}
    finally:
        weir("unmount", CAB)
    for part in parts:
        assert any(part in name for name in modes), f"no {part} among {list(modes)}"
    equal({name: oct(mode) for name, mode in modes.items() if mode & 0o027}, {}, "loose modes")
    equal([modes[name] for name in (CAB, f"{CAB}.state", f"{CAB}.state/control")], [0o600, 0o700, 0o600])


@test
def spill_file():
    """what convert spills has no name, and is its owner's alone"""
    os.umask(0)
    simulate("--to=a.log", "--changes=5000", "--unit-size=5000", "--regions=1", "--aborts=0")
    folder = os.path.realpath(write("spill/empty", "").parent)
    with subprocess.Popen([WEIR, "convert", *BANK, "--memory=64K", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                          env={**os.environ, "TMPDIR": folder}) as process:
        log = pathlib.Path("a.log").read_bytes()
        process.stdin.write(log[:len(log) // 2])  # The unit stays open.
        process.stdin.flush()
        equal(wait_for(lambda: {mode for name, mode in open_files(process.pid).items()
                                if name.startswith(folder)}, "a spill"), {0o600})
        equal(os.listdir(folder), ["empty"])


@test
def errors_show_no_data():
    """no stop, warning, summary or display shows a segment's bytes, as text or in hex"""
    key, name = "KQZXJV", "WVQZKXJHQZ"
    good = scripting.customer(name, key)
    invalid = {**scripting.account(ebcdic(name)[:5], number=key), "key": ebcdic(key * 2)}
    scripting.write_bank()
    described = ["--dbd=bank.dbd", "--copybook=CUST=cust.cpy", "--copybook=ACCT=acct.cpy"]
    whole = scripting.write_log([[good]] * 3).read_bytes()
    rows = unload([("CUST", 1), ("ACCT", 2)], [("ACCT", invalid["after"]), ("CUST", good["after"])])
    shown = []
    for status, data in [
        (0, [[invalid]]),
        (1, [[{**good, "after": good["after"] * 2}]]),
        (1, [[{**good, "key": good["after"]}]]),
        (1, [[{**good, "segment": "OTHER"}]]),
        (1, [[{**good, "segment": "NOTE", "key": ebcdic(key + "01")}]]),
        (1, whole[:whole.rindex(good["after"]) + 16]),
        (1, whole + good["after"] * 9),
        (1, good["after"] * 50),
        (1, frame(rows)),
    ]:
        path = write("in", data) if isinstance(data, bytes) else scripting.write_log(data, "in")
        shown += [weir("convert", *described, path, status=status).err]
        shown += [(inspected := weir("inspect", path, status=None)).err, inspected.out.decode()]
    scripting.write_log([[invalid], [{**good, "after": good["after"] * 2}]], "logs/1")
    create()
    add("files", described=described)
    shown += [run_until_idle(status=1).says("has a length").err, str(display()),
              weir("display", CAB).out.decode()]
    for part in (key[:4], name[:4]):
        for form in (part, ebcdic(part).hex(), ebcdic(part).hex(" ")):
            for text in shown:
                assert form.lower() not in text.lower(), text


@test
def credentials_in_urls():
    """a password in any kind of URL is neither repeated nor stored, by any command"""
    create()
    add("files")
    for url in (f"kafka://me:{SECRET}@localhost/t", f"KAFKA://me:{SECRET}@localhost/t",
                f"kafka:///t?sasl.password={SECRET}", f"https://me:{SECRET}@localhost/t",
                f"cdc://me:{SECRET}@localhost/t", f"file://me:{SECRET}@localhost/t"):
        scripting.write_bank()
        write("engine.sqd", scripting.script(
            stores=scripting.SOURCE + scripting.TARGET.replace("'-'", "%(URL)")))
        for command in (["convert", *BANK, f"--to={url}", "logs"],
                        ["convert", *BANK, f"--to={url}", "--print-script"],
                        ["convert", "--script=engine.sqd", f"URL={url}", "logs"],
                        ["add", CAB, "--engine=new", *BANK, f"--to={url}"],
                        ["add", CAB, "--engine=new", "--script=engine.sqd", f"URL={url}"],
                        ["modify", CAB, "--engine=files", f"--to={url}"]):
            result = weir(*command, status=None)
            assert result.status in (1, 2), f"status {result.status} from {command}"
            assert SECRET not in result.err + result.out.decode(), result.err
    equal(holders(SECRET), [])


@test
def hash_keys():
    """a hash key reaches no stored file, log, display or exit; and an exit inherits no descriptor"""
    scripting.write_bank()
    scripting.write_log([[scripting.customer()]], "logs/1")
    write("key", SECRET)
    write("exit", f"#!/bin/sh\nenv >$$.env; '{WEIR}' display --json {CAB} >$$.shown\n"
                  "exec ls -l /proc/self/fd >$$.open\n").chmod(0o700)
    environment = {**os.environ, "BANK_KEY": SECRET, "BANK_KEYS": "harmless"}
    create()
    for name, source in (("variable", "ENVIRONMENT BANK_KEY"), ("file", "FILE key")):
        script = write(f"{name}.sqd", scripting.script(options=f"HASH KEY {source}", fields="HASH CUST-NAME;"))
        weir("add", CAB, f"--engine={name}", f"--script={script}", f"--to={name}/",
             "--post-change-exit=./exit", env=environment)
    with open("key", "rb") as inherited, Server(env=environment, pass_fds=[inherited.fileno()]) as server:
        for name in ("variable", "file"):
            server.wait_for_changes(name, 1)
    write("down", weir("display", CAB).out)
    equal(holders(SECRET), ["key"])
    equal(len(holders("BANK_KEYS=harmless")), 2)
    equal([b'"variable"' in path.read_bytes() for path in pathlib.Path().glob("*.shown")], [True] * 2)
    equal([re.findall(r" (\d+) -> (?!/proc)", path.read_text()) for path in pathlib.Path().glob("*.open")],
          [["0", "1", "2"]] * 2)


@test
def hardened():
    """the program and the exit have PIE, full RELRO, FORTIFY, stack canaries and no executable stack"""
    if BUILD.name != "release":
        raise Skip("only the release build is hardened")
    for binary in (WEIR, spooling.LIBRARY):
        shown = subprocess.run(["readelf", "-W", "--file-header", "--segments", "--dynamic", "--dyn-syms",
                                binary], capture_output=True, text=True, check=True,
                               env={**os.environ, "LC_ALL": "C"}).stdout
        for wanted in (r"Type: +DYN", r"GNU_RELRO", r"\(FLAGS\) +.*BIND_NOW", r"GNU_STACK .* RW +0",
                       r"__stack_chk_fail", r"__v?s?n?printf_chk"):
            assert re.search(wanted, shown), f"{binary} lacks {wanted}"
        assert not re.search(r"TEXTREL|RPATH|RUNPATH| RWE ", shown), binary


@test
def names_stay_text():
    """no report lets a file's name drive the terminal"""
    name = "a\x1b[2J\rb"
    simulate(f"--to={name}.log", "--changes=10")
    write(f"{name}.cpy", "       01  REC PIC X.\n")
    weir("create", f"{name}.cab", f"--source=IMS1={name}.log")
    for words in (["inspect", f"{name}.log"], ["check", "--copybook", f"{name}.cpy"],
                  ["display", f"{name}.cab"]):
        shown = weir(*words).out
        assert b"a?[2J?b" in shown and b"\x1b" not in shown, shown


main()
