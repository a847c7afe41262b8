#!/usr/bin/python3
"""Change and delete management of a target's receivers, with real exit programs."""

import contextlib
import datetime
import os
import pathlib
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from server import (CAB, Server, add, converted, create, delivered, killed_at, receivers,
                    run_until_idle)
from simulation import BANK, simulate
from weirtest import WEIR, equal, main, parse_lines, test, wait_for, weir, write

EVERY_EXIT = ("pre-change", "post-change", "delete-check", "pre-delete", "post-delete")


def exit_program(body="", name="my exit; true"):
    """Notes each call in `calls`, then runs the body, whose last status is its own."""
    path = write(name, f'#!/bin/sh\nweir() {{ "{WEIR}" "$@"; }}\n'
                       f'echo "$1 $2 $3" >>"{os.getcwd()}/calls"\n{body}\n')
    path.chmod(0o755)
    return path


def exits(body="", points=EVERY_EXIT):
    return [f"--{point}-exit={exit_program(body)}" for point in points]


def calls():
    """With the folder, which must be absolute, and the name cut down to the number."""
    text = pathlib.Path("calls").read_text() if os.path.exists("calls") else ""
    return text.replace(f"{os.getcwd()}/files/files.000000000", "").replace(".jsonl", "").splitlines()


def numbers(folder="files"):
    return [path.name.split(".", 1)[1].lstrip("0").replace(".jsonl", "") for path in receivers(folder)]


def site(*flags, changes=100):
    """Units of ten changes."""
    simulate("--to=logs/", f"--changes={changes}", "--unit-size=10")
    create()
    add("files", *flags)


@test
def sequence_trigger():
    """--change-sequence changes at the first unit end at or past so many changes, between exits"""
    site("--change-sequence=35", *exits(points=EVERY_EXIT[:2]))
    run_until_idle()
    equal([len(parse_lines(path.read_bytes())) for path in receivers("files")], [40, 40, 20])
    equal(calls(), ["C1 1.open sequence", "C2 1 sequence", "C1 2.open sequence", "C2 2 sequence",
                    "C1 3.open stop", "C2 3 stop"])
    run_until_idle()
    equal(len(calls()), 6)


@test
def size_and_command_triggers():
    """exits hear of size and command, see whole files, and their output goes to the log"""
    site("--change-size=30K", *exits('echo "has $(wc -l <"$2") lines"; echo oops >&2'))
    with Server() as server:
        server.wait_for_changes("files", 100)
        server.verb("change-receiver", "--engine=files")
        equal(calls()[:2] + calls()[-2:], ["C1 1.open size", "C2 1 size",
                                           f"C1 {numbers()[-1]}.open command", f"C2 {numbers()[-1]} command"])
    lines = len(parse_lines(receivers("files")[0].read_bytes()))
    for phrase in (f"C1: has {lines} lines", f"C2: has {lines} lines", "my exit; true C2: oops"):
        assert phrase in server.log, server.log
    equal(delivered("files"), converted())


def zone_where(unix_seconds, hour):
    """An environment in which that moment is exactly that hour."""
    ahead = hour * 3600 - unix_seconds % 86400
    return {**os.environ, "TZ": f"ODD{'-' if ahead > 0 else '+'}{datetime.timedelta(seconds=abs(ahead))}"}


@test
def time_triggers():
    """a receiver changes after a duration, and at a local time of day, while nothing arrives"""
    site("--change-time=300ms", *exits(points=["post-change"]))
    add("noon", "--change-time=12:00")
    with Server(env=zone_where(int(time.time()), hour=1)) as server:
        server.wait_for(lambda: calls() == ["C2 1 time"], "the duration to pass")
        server.wait_for_changes("noon", 100)
        server.kill()
    equal(numbers("noon"), ["1.open"])
    noon = int(time.time() + 1.5)
    with Server(env=zone_where(noon, hour=12)) as server:
        server.wait_for(lambda: numbers("noon") == ["1"], "noon")
        assert time.time() >= noon


@test
def veto_is_tried_again_later():
    """after a veto writing goes on, and the change is tried again later, not for every unit"""
    site("--change-size=1", "--retry-after=500ms", *exits("test -e allowed", EVERY_EXIT[:2]))
    start = time.monotonic()
    with Server() as server:
        server.wait_for_changes("files", 100)
        assert len(calls()) <= 1 + (time.monotonic() - start) / 0.5, calls()
        equal(numbers(), ["1.open"])
        server.verb("change-receiver", status=1).says("prevented")
        write("allowed", "")
        server.wait_for(lambda: "C2 1 size" in calls(), "the second try")
    equal(numbers(), ["1"])


@test
def vetoed_stop():
    """a vetoed stop leaves the receiver attached and whole, and the next run goes on with it"""
    site(*exits("test -e allowed", ["pre-change"]))
    run_until_idle()
    equal((numbers(), delivered("files")), (["1.open"], converted()))
    write("allowed", "")
    run_until_idle()
    equal((numbers(), delivered("files")), (["1"], converted()))


@test
def exit_makes_the_change_itself():
    """a pre-change exit can attach the next receiver itself, then veto Weir's change"""
    body = f'''test $1 = C1 || exit 0
        weir attach-receiver {CAB} --engine=files && test -e "${{2%.open}}" && echo attached >>calls
        weir attach-receiver {CAB} || echo "only once" >>calls
        exit 1'''
    site("--change-sequence=50", *exits(body, EVERY_EXIT[:2]))
    run_until_idle()
    equal(calls(), [line for n in "12" for line in
                    (f"C1 {n}.open sequence", "attached", "only once", f"C2 {n} sequence")])
    equal(delivered("files"), converted())


@test
def exits_cannot_deadlock():
    """verbs that would wait for the exit are refused inside it, and from a job that it left"""
    body = f'''weir change-receiver {CAB} 2>>refusals
        env -i "{WEIR}" change-receiver {CAB} 2>>refusals
        weir stop {CAB} 2>>refusals
        weir display {CAB} >shown
        (while test ! -e go; do sleep 0.01; done; echo still here
         weir attach-receiver {CAB}; weir change-receiver {CAB}; touch gone) 2>late &'''
    site("--change-sequence=60", *exits(body, ["post-change"]))
    with Server() as server:
        server.wait_for_changes("files", 100)
        equal(pathlib.Path("refusals").read_text().count("from inside an exit"), 3)
        assert "Engine files" in pathlib.Path("shown").read_text()
        write("go", "")
        server.wait_for(lambda: os.path.exists("gone"), "the background job")
        late = pathlib.Path("late").read_text()
        assert "only a pre-change exit" in late and "from inside an exit" in late, late
        equal(numbers(), ["1", "2.open"])
        os.remove("gone")
    wait_for(lambda: os.path.exists("gone"), "the last background job")


@test
def time_limit():
    """an exit that passes its time limit is killed with its children, and counts as a veto"""
    def has_started_a_child():  # The limit may come first.
        run_until_idle().says("passed its time limit")
        equal(numbers(), ["1.open"])
        return os.path.exists("child")

    def child_is_dead():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return not pathlib.Path(f"/proc/{int(pathlib.Path('child').read_text())}/cmdline").read_bytes()
        return True

    site("--exit-timeout=200ms", *exits("sleep 600 & echo $! >new; mv new child; wait", ["pre-change"]))
    wait_for(has_started_a_child, "the exit's child")
    wait_for(child_is_dead, "the child to die")


@test
def no_descriptors():
    """an exit inherits no descriptor, even one that is not marked to close, as libcurl's are not"""
    site(*exits("ls -l /proc/$$/fd >descriptors", ["post-change"]))
    with open("unmarked", "wb") as unmarked:
        Server("--until-idle", pass_fds=[unmarked.fileno()]).wait()
    listing = pathlib.Path("descriptors").read_text()
    assert "/dev/null" in listing and "unmarked" not in listing, listing


@test
def unrunnable_exit():
    """an exit that cannot be run is an error when it is configured"""
    create()
    write("plain", "true\n")
    write("bare", "true\n").chmod(0o755)
    for program, phrase in [("absent", "does not exist"), ("plain", "cannot be run"),
                            ("bare", "names no interpreter"), ("logs", "cannot be run")]:
        weir("add", CAB, "--engine=e", *BANK, "--to=e/", f"--post-change-exit={program}",
             status=1).says(program, phrase)
    weir("add", CAB, "--engine=e", *BANK, "--to=e/", "--change-time=25:00", status=2).says("23:30")


@test
def exit_that_vanishes():
    """a pre-change exit that can no longer be started is a veto, and the log says why"""
    site(*exits(points=["pre-change"]))
    with Server() as server:
        server.wait_for_changes("files", 100)
        os.remove(exit_program())
        server.verb("change-receiver", "--engine=files", status=1)
        equal(numbers(), ["1.open"])
        exit_program()
    assert "could not run the exit" in server.log, server.log
    equal((numbers(), delivered("files")), (["1"], converted()))


@test
def compressed():
    """--compress writes .jsonl.zst files that zstd reads, also after a kill"""
    site("--compress", "--change-size=200K", "--max-rate=4000", changes=2000)
    with Server() as server:
        server.wait_for_changes("files", 300)
        server.kill()
    run_until_idle()
    assert all(path.name.endswith(".jsonl.zst") for path in receivers("files"))
    assert len(receivers("files")) > 2 and len(delivered("files")) < len(converted()) / 3
    equal(subprocess.check_output(["zstd", "-dc", *receivers("files")]), converted())


@test
def compressed_alike_by_any_number_of_threads():
    """--compress gives the same bytes whatever --threads says"""
    simulate("--changes=8000", "--other=0", "--to=logs/")
    for threads in (1, 3):
        converted("--compress", f"--threads={threads}", f"--to={threads}/")
    assert delivered("1") == delivered("3")
    assert subprocess.check_output(["zstd", "-dc", *receivers("3")]) == converted()


@test
def nothing_is_deleted_unless_asked():
    """delete management is off by default, and keeps the newest receivers when asked"""
    site("--change-sequence=20", *exits(points=EVERY_EXIT[2:]))
    run_until_idle()
    equal((numbers(), calls()), (list("12345"), []))
    weir("modify", CAB, "--engine=files", "--keep-receivers=3")
    run_until_idle()
    equal(numbers(), list("345"))
    equal(calls(), [f"{point} {n} delete" for n in "12" for point in ("D0", "D1", "D2")])


@test
def every_rule_must_allow():
    """days and unsaved receivers are kept, oldest first, and D0 can save one"""
    site("--change-sequence=20", "--keep-days=2", "--keep-unsaved")
    run_until_idle()
    files = receivers("files")
    for path, days in zip(files, (5, 4, 3, 3, 1)):
        os.utime(path, (time.time() - days * 86400,) * 2)
    weir("mark-saved", files[0], files[2], files[4])
    run_until_idle()
    equal(numbers(), list("2345"))
    weir("modify", CAB, "--engine=files", *exits('weir mark-saved "$2"', ["delete-check"]))
    run_until_idle()
    equal((numbers(), os.listdir("files/.saved")), (["5"], [files[4].name]))
    weir("mark-saved", files[0], status=1).says("not a detached receiver")


@test
def age_counts_from_the_change():
    """--keep-days spares a receiver that was only now detached, however old its last change"""
    site("--keep-days=7", *exits('touch -d "8 days ago" "$2"', ["pre-change"]))
    run_until_idle()
    equal(delivered("files"), converted())


@test
def marks_of_an_earlier_chain():
    """a receiver is not taken for saved because an earlier one of its name was"""
    simulate("--to=logs/", "--changes=100", "--unit-size=10")
    command = ["convert", *BANK, "--source=IMS1=logs", "--to=files/", "--change-sequence=40"]
    weir(*command)
    weir("mark-saved", *receivers("files"))
    for path in receivers("files"):
        path.unlink()
    weir(*command, "--keep-unsaved", *exits("false", ["post-change"])).says("post-change exit failed")
    equal(delivered("files"), converted())


@test
def two_chains_in_one_folder():
    """a script's two chains cannot share their names, however the folder is spelt"""
    simulate("--to=logs/", "--changes=10")
    script = weir("convert", *BANK, "--to=out/", "--print-script").out.decode()
    for form, status in [("JSON", 1), ("AVRO", 0)]:
        write("two.sqd", "OPTIONS USE AVRO COMPATIBLE NAMES;" + script[:script.index("PROCESS")] + f"""
            DATASTORE './out/' OF {form} AS OTHER DESCRIBED BY GROUP LAYOUTS;
            PROCESS INTO TARGET, OTHER SELECT {{ REPLICATE(OTHER) }} FROM SOURCE;""")
        result = weir("convert", "--script=two.sqd", "logs", status=status)
        equal("already written by TARGET" in result.err, status == 1)


@test
def delete_vetoes():
    """a veto at D0 keeps all from there on, at D1 that receiver, and at D2 the newer ones"""
    site("--change-sequence=20")
    run_until_idle()
    weir("modify", CAB, "--engine=files", "--keep-receivers=0",
         *exits('! grep -qx "$1 ${2##*/}" veto', EVERY_EXIT[2:]))
    for point, number, left in [("D0", 2, "2345"), ("D2", 2, "345"), ("D1", 4, "4")]:
        write("veto", f"{point} files.000000000{number}.jsonl\n")
        run_until_idle()
        equal(numbers(), list(left))


@test
def consumers_may_take_receivers():
    """a post-change exit that moves each receiver away disturbs nothing"""
    os.mkdir("taken")
    site("--change-sequence=30", "--keep-receivers=1", *exits('mv "$2" taken', ["post-change"]))
    run_until_idle()
    run_until_idle()
    equal((numbers(), delivered("taken")), ([], converted()))


@test
def killed_at_every_step():
    """killed at every step of a change and a delete, it recovers, and C2 has seen every receiver"""
    simulate("--to=logs/", "--changes=30", "--unit-size=10")
    expected = converted()
    saver = exits('test $1 != C2 || { mkdir -p saved && cp "$2" saved/; }')
    home = os.getcwd()
    for call in ("fdatasync", "fsync", "pwrite64", "rename", "unlink", "wait4"):
        kills = 0
        while True:
            os.chdir(write(f"{home}/{call}{kills}/here", "").parent)
            create(sources={"IMS1": "../logs"})
            add("files", "--change-sequence=10", "--keep-receivers=1",
                *(flag.replace("=", "=../") for flag in saver))
            if not killed_at(call, kills + 1):
                break
            kills += 1
            run_until_idle()
            equal((numbers(), delivered("saved")), (["3"], expected), f"after {call} {kills}")
        assert kills >= 2, call


main()
