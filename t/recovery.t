#!/usr/bin/python3
"""docs/recovery.md quotes real messages, and its commands get a stopped site going again."""

import errno
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from imslog import ERROR_LOG, SECOND, START, Log, ebcdic, frame, insert
from server import CAB, Server, add, create, delivered, display, receivers, run_until_idle, source
from simulation import BANK, simulate
from weirtest import ROOT, WEIR, Skip, equal, main, parse_lines, test, weir, write

PAGE = (ROOT / "docs/recovery.md").read_text()
ROWS = [line.split(" | ") for table in re.findall(r"^\| Message .*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
        for line in table.splitlines()]


def quoted(cell):
    return re.findall(r"`(.*?)`", cell)


def pieces(phrase):
    return [piece.strip() for piece in phrase.split("...")]


def advice(message, cause):
    """The commands of the one row that the message leads a reader to, which must have that cause."""
    found = [row for row in ROWS if any(re.search(".*".join(map(re.escape, pieces(phrase))), message)
                                        for phrase in quoted(row[0]))]
    assert len(found) == 1 and cause in found[0][1], f"{message}\nleads to {found}"
    return [command for command in quoted(found[0][2]) if "$cab" in command]


def stops(cause):
    message = run_until_idle(status=1).err
    return message, advice(message, cause)


def obey(commands, **values):
    """Fills in the words that the page writes in capitals."""
    assert commands
    values = {"ENGINE": "out", **values}
    for command in commands:
        filled = re.sub(r"\b[A-Z]{3,}\b", lambda word: str(values[word[0]]), command)
        weir(*shlex.split(filled.replace("$cab", CAB))[1:])


def note(text, size=8):
    return insert("NOTES", "NOTE", ebcdic(text, size), key=ebcdic(text, 8)[:2])


def notes_dbd(size=8):
    return write(f"notes{size}.dbd", f"""\
         DBD   NAME=NOTES,ACCESS=HIDAM,EXIT=(*,KEY,DATA,LOG)
         SEGM  NAME=NOTE,PARENT=0,BYTES={size}
         FIELD NAME=(ID,SEQ,U),START=1,BYTES=2,TYPE=C
         DBDGEN
""")


def notes_site(*flags, **sources):
    create(sources=sources)
    add("out", *flags, described=[f"--dbd={notes_dbd()}", f"--copybook=NOTE={write('n.cpy', ' 05 ID PIC 99.')}"])
    log = Log()
    log.cold_start()
    return log


def arrive(path, log):
    log.filler()
    write(path, frame(log.take()))


def goes_on(*ids):
    run_until_idle()
    equal([change["after_image"]["id"] for change in parse_lines(delivered("out"))], list(ids))


def bank_site(log_count):
    simulate("--to=all/", "--changes=400", "--file-size=64K")
    create()
    add("out")
    logs = model.files("all")
    for path in logs[:log_count]:
        shutil.copy(path, "logs")
    return logs


@test
def phrases():
    """every phrase in the tables is in a message of the source, or of the C library"""
    sources = "".join(path.read_text() for folder in ("base", "pipeline", "server")
                      for path in (ROOT / folder).rglob("*.c"))
    literals = re.findall(r'"(.*)"', re.sub(r'"\s*\n\s*"', "", sources))
    texts = "\n".join([*literals, *map(os.strerror, errno.errorcode)])
    assert len(ROWS) > 30
    equal([phrase for row in ROWS for phrase in quoted(row[0])
           if not all(piece in texts for piece in pieces(phrase))], [])


@test
def bad_transfers():
    """a log that is missing, cut, sent as text or damaged is told apart, and sending it again is enough"""
    logs = bank_site(None)
    third = pathlib.Path("logs", logs[2].name)
    whole = third.read_bytes()
    third.unlink()
    stops("has not come")
    for data, cause in ((whole.decode("cp037").encode("latin-1"), "sent wrongly"), (whole[:-9], "broke off")):
        write(third, data)
        stops(cause)
    last = len(whole) - len(list(model.records(logs[2]))[-1])
    write(third, whole[:last] + b"\xFF" * 4 + whole[last + 4:])
    stops("damaged at that byte")
    write(third, whole)
    run_until_idle()
    equal(parse_lines(delivered("out")), model.expected({"IMS1": "all"}))


@test
def deleted_too_early():
    """a log that was deleted too early only has to be put back"""
    logs = bank_site(2)
    run_until_idle()
    shutil.rmtree("logs")
    os.mkdir("logs")
    for path in logs[2:]:
        shutil.copy(path, "logs")
    stops("deleted too early")
    shutil.copytree("all", "logs", dirs_exist_ok=True)
    run_until_idle()
    equal(parse_lines(delivered("out")), model.expected({"IMS1": "all"}))


@test
def first_start():
    """a first log that begins inside a unit is passed with the hint's --from"""
    log = notes_site()
    unit = log.unit()
    unit.call(note("01"))
    log.take()
    unit.call(note("02"))
    unit.commit()
    log.commit(note("03"))
    arrive("logs/2", log)
    message, commands = stops("began before the first log")
    obey(commands, TIME=re.search(r"--from (\S+Z)", message)[1])
    goes_on(3)


@test
def cold_start():
    """after IMS has crashed and been cold started, the page's two commands let capture go on"""
    log = notes_site()
    log.commit(note("01"))
    arrive("logs/1", log)
    log.cold_start()
    log.commit(note("02"))
    arrive("logs/2", log)
    with Server() as server:
        server.wait_for(lambda: b"waits at" in weir("display", CAB).out, "the wait")
        obey(advice(weir("display", CAB).out.decode(), "cold started"), SOURCE="IMS1")
        server.wait_for_changes("out", 2)
    goes_on(1, 2)


@test
def member_down_then_late():
    """a member that is down is taken out of the merge, and its late log is accepted"""
    log = notes_site(IMS1="logs", IMS2="other")
    log.clock += 2 * SECOND
    log.commit(note("01"))
    arrive("logs/1", log)
    with Server() as server:
        server.wait_for(lambda: display()["held_units"] and source("IMS2")["holds_merge"], "the wait")
        take_out, put_back = advice(weir("display", CAB).out.decode(), "has sent no log")
        obey([take_out], SOURCE="IMS2")
        server.wait_for_changes("out", 1)
        obey([put_back], SOURCE="IMS2")
    other = Log("IMS2", START + SECOND)
    other.commit(note("02"))
    other.clock += 2 * SECOND
    arrive("other/1", other)
    obey(stops("after later changes")[1], SOURCE="IMS2")
    log.clock += 2 * SECOND
    arrive("logs/2", log)
    goes_on(1, 2)


@test
def incomplete_unit():
    """a unit that IMS could not log leads to the row that says to skip it"""
    log = notes_site()
    unit = log.unit()
    unit.call(note("01"), flags=ERROR_LOG)
    unit.commit()
    arrive("logs/1", log)
    stops("the log lacks some of it")


@test
def new_layout():
    """an unannounced layout is taken on from the hint's time"""
    log = notes_site()
    log.commit(note("01"))
    log.commit(note("02", 12))
    arrive("logs/1", log)
    message, commands = stops("layout has changed")
    obey(commands, TIME=re.search(r"--effective=(\S+)", message)[1], DBD=notes_dbd(12), SEGMENT="NOTE",
         COPYBOOK="n.cpy")
    goes_on(1, 2)


@test
def invalid_field():
    """bad data under --strict is delivered as null once that is unset"""
    log = notes_site("--strict")
    log.commit(note("01"))
    log.commit(note("??"))
    arrive("logs/1", log)
    obey(stops("Bad data")[1])
    goes_on(1, None)


@test
def afresh():
    """after a restore from an old backup, an engine that starts afresh loses and doubles nothing"""
    logs = bank_site(1)
    run_until_idle()
    shutil.copytree(f"{CAB}.state/engines", "backup")
    for path in logs[1:3]:
        shutil.copy(path, "logs")
    run_until_idle()
    shutil.copytree("backup", f"{CAB}.state/engines", dirs_exist_ok=True)
    shutil.copytree("all", "logs", dirs_exist_ok=True)
    stops("older than the target")

    steps = re.findall(r"^ +(weir .*)", PAGE.split("## Starting an engine afresh")[1], re.MULTILINE)
    obey([step.replace("...", "FLAGS") for step in steps], FLAGS=shlex.join(BANK), FOLDER="new",
         POSITION=parse_lines(receivers("out")[-1].read_bytes())[-1]["position"])
    run_until_idle()
    equal(parse_lines(delivered("out") + delivered("new")), model.expected({"IMS1": "all"}))


@test
def housekeeping():
    """the command of docs/production.md deletes old logs, whatever their names, and none that is needed"""
    if not shutil.which("jq"):
        raise Skip("jq is not installed")
    logs = bank_site(3)
    os.rename(f"logs/{logs[0].name}", "logs/-a 'first'\nlog")
    run_until_idle()
    [command] = re.findall(r"^weir display .*rm --", (ROOT / "docs/production.md").read_text(), re.MULTILINE)
    subprocess.run(command.replace("/var/lib/weir/bank", os.getcwd()), shell=True, check=True,
                   cwd="out", env={"PATH": f"{WEIR.parent}:{os.environ['PATH']}"})
    equal(os.listdir("logs"), [logs[2].name])
    for path in logs[3:]:
        shutil.copy(path, "logs")
    run_until_idle()
    equal(parse_lines(delivered("out")), model.expected({"IMS1": "all"}))


main()
