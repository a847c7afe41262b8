#!/usr/bin/python3
"""What an operator meets on the way to a running server: users, permissions, folders and paths."""

import os
import pathlib
import pwd
import resource
import shlex
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from imslog import Log, ebcdic, frame, insert
from server import CAB, Server, add, create, delivered, display, receivers, run_until_idle, source
from weirtest import (TIMEOUT_SECONDS, WEIR, Result, Skip, equal, main, parse_lines, test, weir,
                      write)

NOBODY = pwd.getpwnam("nobody")
NOTES = ["--dbd=notes.dbd"]
DBD = """\
         DBD   NAME=NOTES,ACCESS=HIDAM,EXIT=(*,KEY,DATA,LOG)
         SEGM  NAME=NOTE,PARENT=0,BYTES=8
         FIELD NAME=(TEXT,SEQ,U),START=1,BYTES=8,TYPE=C
         DBDGEN
"""


def make_logs():
    """{name: bytes} of three logs, each of which commits its own name."""
    write("notes.dbd", DBD)
    log, logs = Log(), {}
    log.cold_start()
    for name in "abc":
        log.commit(insert("NOTES", "NOTE", ebcdic(name, 8), key=ebcdic(name, 8)))
        logs[name] = frame(log.take())
    return logs


def make_site(names):
    logs = make_logs()
    create()
    add("files", described=NOTES)
    for name in names:
        write(f"logs/{name}", logs[name])
    return logs


def notes():
    return [change["after_image"]["text"] for change in parse_lines(delivered("files"))]


def need_root():
    if os.geteuid() != 0:
        raise Skip("only root can act as another user")


def give_away():
    """Root reads anything, so under root the folder goes to another user."""
    shutil.copy(WEIR, "weir")
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", f"{NOBODY.pw_uid}:{NOBODY.pw_gid}", "."], check=True)


def as_owner(*words, status=0):
    who = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
    result = Result(subprocess.run(["./weir", *words], capture_output=True, check=False,
                                   timeout=TIMEOUT_SECONDS, **(who if os.geteuid() == 0 else {})))
    equal(result.status, status, result.err)
    return result


@test
def root_on_another_site():
    """root is given the command to use, and leaves no file of its own in another user's site"""
    need_root()
    make_site("ac")
    give_away()
    as_owner("run", "--until-idle", CAB, status=1)
    for words in (["modify", CAB, "--size=1M"], ["add", CAB, "--engine=b", *NOTES, "--to=b/"],
                  ["remove", CAB, "--engine=files"], ["stop", CAB, "--source=IMS1"],
                  ["skip", CAB, "--source=IMS1", "--lsn=4-5", "--why=lost", "--confirm"],
                  ["run", "--until-idle", CAB], ["run", "--until-idle", "--standby", CAB],
                  ["verify", CAB], ["create", "new.cab", "--source=IMS1=logs"]):
        weir(*words, status=1).says("belongs to nobody", "sudo -u nobody weir")
    weir("display", CAB)
    weir("skip", CAB, "--source=IMS1", "--lsn=4-5")
    equal([path for path in pathlib.Path().rglob("*") if path.owner() != "nobody"], [])


@test
def root_marks_receivers():
    """the server can act on the marks of a backup job that runs as root"""
    need_root()
    logs = make_site("a")
    weir("modify", CAB, "--engine=files", "--keep-unsaved")
    give_away()
    as_owner("run", "--until-idle", CAB)
    weir("mark-saved", *receivers("files"))
    write("logs/b", logs["b"]).chmod(0o644)
    as_owner("run", "--until-idle", CAB)
    equal(notes(), ["b"])


def check_denied(name, lsns):
    """Then, with the permissions mended, nothing is missing."""
    give_away()
    os.chmod(f"logs/{name}", 0)
    told = as_owner("run", "--until-idle", CAB, status=1).err
    last = told[told.index("weir: error"):] + as_owner("display", CAB).out.decode()
    assert f"{name}: could not open the file: Permission denied" in last, last
    assert "is gone" not in told + last and "weir skip" not in told + last, told + last
    for confirm in ([], ["--why=gone", "--confirm"]):
        as_owner("skip", CAB, "--source=IMS1", f"--lsn={lsns}", *confirm,
                 status=1).says(f"logs/{name}", "Permission denied", "Nothing can be skipped")
    os.chmod(f"logs/{name}", 0o600)
    pathlib.Path("logs/README").unlink(missing_ok=True)
    as_owner("run", "--until-idle", CAB)
    equal(notes(), list("abc"))


@test
def unreadable_first_log():
    """a new server does not start past a log that it may not read"""
    make_site("abc")
    check_denied("a", "1-3")


@test
def unreadable_next_log():
    """a log that may not be read is no gap to skip, whatever else is in the folder"""
    logs = make_site("a")
    run_until_idle()
    for name, contents in {**logs, "README": "The logs of IMS1 arrive in this folder.\n"}.items():
        if name != "a":
            write(f"logs/{name}", contents)
    check_denied("b", "4-5")


@test
def unreadable_restart_point():
    """nor is it said to be gone, if a restart needs it"""
    logs = make_site("ab")
    run_until_idle()
    write("logs/c", logs["c"])
    check_denied("b", "5-5")


@test
def unreadable_batch_log():
    """a batch source waits for a log that it may not read"""
    logs = make_site("")
    weir("modify", CAB, "--batch")
    write("logs/a", logs["a"])
    give_away()
    os.chmod("logs/a", 0)
    told = as_owner("run", "--until-idle", CAB, status=1).says("Permission denied").err
    assert "is gone" not in told and "weir skip" not in told, told


@test
def closed_folder():
    """a source or an unload behind a closed folder is put down to its permissions"""
    make_site("")
    write("closed/logs/unload", "")
    give_away()
    os.chmod("closed", 0)
    as_owner("create", "new.cab", "--source=IMS1=closed/logs").says("may not read the source")
    as_owner("add", CAB, "--engine=b", *NOTES, "--to=b/", "--load=closed/logs/unload",
             "--from=2026-01-01T00:00:00Z", status=1).says("read the unload: Permission denied")
    os.chmod("closed", 0o700)


@test
def paths_to_delete():
    """the logs that are safe to delete are named so that rm finds them from where it is"""
    logs = make_logs()
    os.makedirs("sites/bank")
    for number, folder in enumerate(["logs", "sites/logs", "sites/bank/logs"]):
        cab = f"sites/bank/{number}.cab"
        create(sources={"IMS1": folder}, cab=cab)
        add(f"files{number}", described=NOTES, cab=cab)
        for name in "ab":
            write(f"{folder}/{name}", logs[name])
        run_until_idle(cab=cab)
        equal(source(cab=cab)["releasable"], [f"{os.getcwd()}/{folder}/a"])
        assert f"safe to delete: {os.getcwd()}/{folder}/a\n" in weir("display", cab).out.decode()
    told = weir("mount", cab).err
    weir("unmount", cab)
    assert f"messages go to {os.getcwd()}/{cab}.state/weir.log" in told, told
    os.chdir("sites/bank")
    equal(source(cab="2.cab")["releasable"], ["logs/a"])
    os.remove("logs/b")
    run_until_idle(cab="2.cab", status=1).says("is gone", "lists as safe to delete")


@test
def gap_is_logged():
    """a server that waits at a gap says so in its log, once"""
    logs = make_site("ac")
    with Server() as server:
        server.wait_for(lambda: "LSNs 4 to 5 are missing" in server.log, "a warning")
        write("logs/b", logs["b"])
        server.wait_for_changes("files", 3)
    equal(server.log.count("warning: source IMS1 waits at logs/c"), 1)


@test
def folder_of_members():
    """a folder of members' folders is not silently taken for an empty one"""
    write("logs/IMS1/a", make_logs()["a"])
    for words, status in ((["convert", *NOTES, "logs"], 0), (["check", *NOTES, "logs"], 0),
                          (["inspect", "logs"], 1), (["create", CAB, "--source=IMS1=logs"], 0)):
        weir(*words, status=status).says("only subfolders, such as IMS1")
    os.mkdir("logs/IMS1/old")
    equal(weir("inspect", "logs/IMS1").err, "")


@test
def forgotten_slash():
    """flags for receivers, on a target that is one file, get a warning"""
    make_site("")
    weir("add", CAB, "--engine=b", *NOTES, "--to=out", "--change-time=5m").says(
        "out: the target is one file, so --change-time does nothing")
    equal(weir("modify", CAB, "--engine=b", "--to=out/").err, "")


@test
def idle_flags():
    """a flag that its target or input has no use for gets a warning, and the command still works"""
    make_site("abc")
    write("client", "")
    write("exit", "#!/bin/sh\n").chmod(0o755)
    kafka = "--to=kafka://localhost:1/topic"
    for n, (idle, useless_with, useful_with) in enumerate([
        ("--avro-codec=deflate", ["--to=j/"], ["--to=a/", "--format=avro"]),
        ("--avro-codec=deflate", [kafka, "--format=avro"], ["--to=a.avro", "--format=avro"]),
        ("--kafka-config=client", ["--to=k/"], [kafka]),
        ("--keep-days=3", [kafka], ["--to=d/"]),
        ("--change-size=1G", ["--to=s.jsonl"], ["--to=s/"]),
        ("--pre-delete-exit=exit", ["--to=p/"], ["--to=q/", "--keep-receivers=9"]),
        ("--exit-timeout=1m", ["--to=t/"], ["--to=u/", "--post-change-exit=exit"]),
    ]):
        warning = f"so {idle.split('=')[0]} does nothing"
        weir("add", CAB, f"--engine=e{n}", *NOTES, idle, *useless_with).says(warning)
        equal(weir("modify", CAB, f"--engine=e{n}", *useful_with).err, "")
        if kafka not in useless_with:
            weir("convert", *NOTES, idle, *useless_with, "logs").says(warning, "3 changes")
    told = weir("convert", *NOTES, "--keep-days=3", "--accept-late", "logs").says("--keep-days does")
    assert "--accept-late does nothing" in told.err and "slash" not in told.err, told.err
    write("a.cpy", "       01  A PIC X.\n")
    weir("convert", "--copybook=a.cpy", "--batch", "-", stdin=ebcdic("a", 1)).says("--batch does nothing")


@test
def pool_flags_without_a_pool():
    """the flags of the zIIP pool get a warning without --ziip"""
    make_site("a")
    run_until_idle("--ziip-workers=3").says("so --ziip-workers does nothing")
    assert "warning" not in run_until_idle("--ziip", "--ziip-workers=3").err


@test
def paths_from_another_folder():
    """the paths and commands in messages and in display work where the operator is"""
    os.mkdir("a site")
    os.chdir("a site")
    site = pathlib.Path.cwd()
    make_site("ac")
    run_until_idle(status=1).says("a gap remains: logs/c: byte 0")
    os.chdir("..")
    cab = f"a site/{CAB}"

    awaited = source(cab=cab)["awaited"]
    assert awaited.startswith(f"{site}/logs/c: byte 0"), awaited
    weir(*shlex.split(awaited[awaited.index("weir skip"):])[1:]).says("nothing is skipped yet")
    assert f"  {site}/files/: " in weir("verify", cab).out.decode()
    run_until_idle(cab=cab, status=1).says(f"error: IMS1: a gap remains: {site}/logs/c: byte 0")
    os.rename(site / "logs", "logs")
    run_until_idle(cab=cab, status=1).says(f"error: {site}/logs: could not read")
    equal(display(cab)["error"]["place"], f"{site}/logs")

    weir("modify", cab, "--retpd=1").says(f"warning: {site}/logs: the source does not exist")
    equal(display(cab)["retention"]["folder"], f"{site}/{CAB}.state/receivers")
    weir("add", cab, "--engine=b", "--dbd=no.dbd", status=1).says(f"error: {site.parent}/no.dbd: ")
    weir("add", cab, "--engine=files", status=1).says(f"error: {cab}: ")
    weir("add", cab, "--engine=b", "--dbd=a site/notes.dbd", "--format=xml", status=2).says("error: --format: ")


@test
def no_descriptor_for_a_client():
    """a client that the server has no descriptor for is answered once it has one"""
    make_site("a")
    with Server() as server:
        server.wait_for_changes("files", 1)
        server.verb("stop")
        pid = server.process.pid
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, limits[1]))
        client = subprocess.Popen([WEIR, "display", CAB], stdout=subprocess.DEVNULL)
        server.wait_for(lambda: "could not accept a client: Too many open files" in server.log, "a warning")
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        equal(client.wait(TIMEOUT_SECONDS), 0)
    equal(server.log.count("could not accept"), 1)


@test
def short_copybook():
    """convert, add and modify say once that a short copybook leaves the end of its segment out"""
    make_site("abc")
    short = "--copybook=NOTE=" + str(write("short.cpy", "       01  NOTE-TEXT PIC X(6).\n"))
    for words in (["convert", *NOTES, short, "logs"], ["modify", CAB, "--engine=files", short],
                  ["add", CAB, "--engine=b", *NOTES, short, "--to=b/"]):
        told = weir(*words).says("short.cpy:1:", "the rest is not delivered").err
        equal(told.count("describes 6 bytes, but segment NOTE has 8"), 1)
    equal(weir("modify", CAB, "--engine=b", "--max-rate=5").err, "")
    write("short.cpy", "       01  NOTE.\n         05 NOTE-TEXT PIC X(6).\n         05 FILLER PIC XX.\n")
    assert "warning" not in weir("convert", *NOTES, short, "logs").err


main()
