#!/usr/bin/python3
"""A segment's layout changes halfway through the logs."""

import decimal
import io
import os
import pathlib
import re
import shlex
import signal
import sys

import avro.io
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import containers
from imslog import MICROSECOND, SECOND, START, Log, ebcdic, insert, iso
from kafka import Cluster
from registry import Registry
from server import CAB, Server, add, create, delivered, engine, receivers, run_until_idle, source
from weirtest import equal, main, parse_json, parse_lines, test, weir, write

ID, AMOUNT, FEE = "ID PIC X(6)", "AMOUNT PIC S9(5)V99 COMP-3", "FEE PIC S9(5)V99 COMP-3"
CUTOVER = iso(START + 3600 * SECOND)
EFFECTIVE = f"--effective={CUTOVER}"


def described(stem, *fields, size=None):
    size = size or 6 + 4 * (len(fields) - 1)
    dbd = f"""\
         DBD   NAME=PAYDB,ACCESS=HIDAM,EXIT=(*,KEY,DATA,LOG)
         SEGM  NAME=PAYMENT,PARENT=0,BYTES={size}
         FIELD NAME=(ID,SEQ,U),START=1,BYTES=6,TYPE=C
         DBDGEN
         END
"""
    copybook = "       01 PAYMENT.\n" + "".join(f"           05 {field}.\n" for field in fields)
    return [f"--dbd={write(f'{stem}.dbd', dbd)}",
            f"--copybook=PAYMENT={write(f'{stem}.cpy', copybook)}"]


def old():
    return described("old", ID, AMOUNT)


def new():
    return described("new", ID, FEE, AMOUNT)


def payment(number, has_fee, **more):
    """Its amount is its number in cents, and its fee 0.07."""
    key = ebcdic(f"{number:06}")
    fields = bytes.fromhex("0000007C" * has_fee + f"{number:07}C")
    return insert("PAYDB", "PAYMENT", key + fields, key=key, **more)


def make_logs(half=20, size=2, *flags):
    """So many changes before the cutover and after it, in units of `size`. Returns the images."""
    create(*flags)
    log, images = Log(), []
    for has_fee in (False, True):
        for first in range(len(images), len(images) + half, size):
            log.commit(*(payment(n, has_fee) for n in range(first, first + size)))
            images += [{"id": f"{n:06}", **({"fee": decimal.Decimal("0.07")} if has_fee else {}),
                        "amount": decimal.Decimal(n) / 100} for n in range(first, first + size)]
        log.clock += 7200 * SECOND
    write("logs/a.slds", log.bytes())
    return images


def images_of(changes):
    return [change["after_image"] for change in changes]


def in_json(name):
    return images_of(parse_lines(delivered(name)))


def modify(name, *flags, status=0):
    return weir("modify", CAB, f"--engine={name}", *flags, status=status)


def advice(name):
    """The arguments of the command that a stopped engine gives."""
    return shlex.split(re.search("weir (modify .*)", engine(name)["error"]["hint"])[1])


def run_with_a_kill(name, after):
    with Server() as server:
        server.wait_for_changes(name, after)
        server.kill()


@test
def unannounced():
    """an engine stops before the first new record, and the command that it gives lets it go on"""
    images = make_logs()
    add("json", described=old())
    add("avro", "--format=avro", described=old())
    run_until_idle(status=1).says("has a length of 14 bytes",
                                  f"weir modify {os.path.abspath(CAB)} --engine=json")
    equal(in_json("json"), images[:20])
    for name in ("json", "avro"):
        weir(*advice(name), *new())
    run_until_idle()
    equal(in_json("json"), images)
    equal([images_of(containers.read(path)) for path in receivers("avro")],
          [images[:20], images[20:]])


@test
def announced():
    """with --effective both halves are right, in JSON and Avro, though the server is killed"""
    images = make_logs(2000, 2, "--size=64K")
    for name, flags in (("json", []), ("avro", ["--format=avro"])):
        add(name, *flags, "--max-rate=4000", described=old())
        modify(name, *new(), EFFECTIVE)
    for path in ("old.dbd", "old.cpy", "new.dbd", "new.cpy"):
        os.remove(path)
    for after in (500, 1900, 2001):
        run_with_a_kill("avro", after)
    run_until_idle()
    equal(in_json("json"), images)
    equal([images_of(containers.read(path)) for path in receivers("avro")],
          [images[:2000], images[2000:]])
    equal([engine(name)["changes"] for name in ("json", "avro")], [4000, 4000])


@test
def killed_at_the_boundary():
    """a kill just before the boundary's checkpoint, and one just after, change nothing"""
    images = make_logs()
    killer = write("killer",
                   '#!/bin/sh\nif [ "$3" = switch ] && mkdir "$1"; then kill -9 $PPID; fi\n')
    os.chmod(killer, 0o755)
    add("avro", "--format=avro", "--pre-change-exit=./killer", "--post-change-exit=./killer",
        described=old())
    modify("avro", *new(), EFFECTIVE)
    for _ in ("C1", "C2"):
        run_until_idle(status=-signal.SIGKILL)
    run_until_idle()
    equal([images_of(containers.read(path)) for path in receivers("avro")],
          [images[:20], images[20:]])


@test
def catching_up():
    """engines that are added later cross the boundary too, or start past it"""
    images = make_logs(3000, 1500, "--size=64K")  # Units span blocks.
    for name, flags in (("first", []), ("late", []), ("recent", [f"--from={CUTOVER}"])):
        add(name, *flags, described=old())
        modify(name, *new(), EFFECTIVE)
        run_until_idle()
        equal(in_json(name), images[3000:] if flags else images)


def decode(message, registry):
    schema = registry.get("schemas", "ids", int.from_bytes(message.value[1:5], "big"))["schema"]
    reader = avro.io.DatumReader(avro.schema.parse(schema))
    return reader.read(avro.io.BinaryDecoder(io.BytesIO(message.value[5:])))


@test
def registry_versions():
    """the new layout is a new version of the subject, from exactly that unit on"""
    images = make_logs(400)
    with Cluster() as cluster, Registry() as registry:
        topic, replay = cluster.topic(partitions=1), cluster.topic("replay", partitions=1)

        def scripted(name, flags):
            text = weir("convert", *flags, "--to=kafka:///x", "--format=avro", "--print-script").out
            options = f"OPTIONS CONFLUENT REPOSITORY '{registry.url}',"
            return [f"--script={write(name, text.decode().replace('OPTIONS', options))}"]

        add("bus", f"--to=kafka:///{topic}", "--max-rate=1000",
            described=scripted("old.sqd", old()))
        modify("bus", *scripted("new.sqd", new()), EFFECTIVE)
        for after in (100, 401):
            run_with_a_kill("bus", after)
        run_until_idle()
        weir("convert", f"--cab={CAB}", "--engine=bus", f"--to=kafka:///{replay}", "logs")
        for name in (topic, replay):
            equal(images_of(decode(m, registry) for m in cluster.read(name)), images)
            equal(registry.get("subjects", f"{name}-value", "versions"), [1, 2])


@test
def regenerated():
    """a DBD that was only generated again is acknowledged, even within one microsecond"""
    create()
    log = Log(step=1)
    for number, version in enumerate(["ONE", "ONE", "TWO", "TWO", "THREE"]):
        log.commit(payment(number, False, version=version))
    write("logs/a.slds", log.bytes())
    add("e", described=old())
    for count in (2, 4):
        run_until_idle(status=1).says("DBD version")
        equal(len(in_json("e")), count)
        weir(*advice("e"))
    run_until_idle()
    equal([image["id"] for image in in_json("e")], [f"{n:06}" for n in range(5)])


@test
def regenerated_in_a_backlog():
    """blocks that are formatted side by side still stop at the first change of another DBD version"""
    create("--size=4M")
    add("files", "--threads=4", described=old())
    log = Log()
    for number in range(12000):  # Those with no version keep the two out of one block.
        log.commit(payment(number % 1000, False, version="ONE" if number == 0 else "TWO" if number >= 6000 else None))
    with Server() as server:
        server.verb("pause", "--engine=files")
        write("logs/.a", log.bytes()).rename("logs/a.slds")
        server.wait_for(lambda: source()["committed_units"] == 12000, "the backlog")
        server.verb("resume", "--engine=files", status=None)
        server.wait_for(lambda: engine("files")["state"] == "failed", "the engine to stop")
    assert "'TWO'" in server.log, server.log
    equal(len(in_json("files")), 6000)


@test
def remembers_dbd_versions():
    """neither new names nor a withdrawn version make an engine forget the DBD version it saw"""
    create()
    log = Log()
    log.commit(payment(1, False, version="ONE"))
    write("logs/a.slds", log.bytes())
    add("e", described=old())
    run_until_idle()
    log.clock += 7200 * SECOND
    log.commit(payment(2, False, version="TWO"))
    write("logs/b.slds", log.bytes())
    modify("e", *described("old", ID, AMOUNT.replace("AMOUNT", "TOTAL")))
    run_until_idle(status=1).says("DBD version")
    modify("e", *new(), EFFECTIVE)
    run_until_idle(status=1).says("has a length of 10 bytes")
    modify("e", f"--withdraw={CUTOVER}")
    run_until_idle(status=1).says("DBD version")


@test
def managing_versions():
    """versions are listed, replaced and withdrawn, but not once the engine has passed them"""
    images = make_logs()
    add("e", described=old())
    later = iso(START + 36000 * SECOND)
    modify("e", *described("wrong", ID, AMOUNT, FEE), f"--effective={later}")
    modify("e", *described("wrong", ID, AMOUNT, FEE), EFFECTIVE).says("keep their own")
    modify("e", *new(), "--effective=2024-03-01T14:00:00+01:00")
    equal(engine("e")["versions"], [{"effective": CUTOVER, "files": ["new.dbd", "new.cpy"]},
                                    {"effective": later, "files": ["wrong.dbd", "wrong.cpy"]}])
    assert f"effective {later}" in weir("display", CAB).out.decode()
    run_until_idle()
    equal(in_json("e"), images)
    before = pathlib.Path(CAB).read_bytes()
    modify("e", *old(), EFFECTIVE, status=1).says("has delivered past", "earliest")
    modify("e", f"--withdraw={CUTOVER}", status=1).says("has delivered past")
    modify("e", "--withdraw=2030-01-01T00:00:00Z", status=1).says("has no version")
    modify("e", "--effective=soon", status=2).says("--effective cannot be 'soon'")
    weir("modify", CAB, EFFECTIVE, status=2).says("--engine=NAME")
    equal(pathlib.Path(CAB).read_bytes(), before)
    modify("e", f"--withdraw={later}")
    equal(len(engine("e")["versions"]), 1)
    add("single", "--format=avro", "--to=one.avro", described=old())
    modify("single", *new(), EFFECTIVE, status=1).says("one Avro file", "--to=DIR/")


@test
def no_silent_new_layout():
    """once an engine has begun, a layout that reads bytes differently needs a time or --correct"""
    images = make_logs()
    add("e", described=new())
    run_until_idle(status=1)
    modify("e", *old())  # Nothing was delivered yet.
    run_until_idle(status=1)
    modify("e", *new(), status=1).says("the length changes from 10 to 14", "--effective")
    modify("e", "--ccsid=37", status=1).says("the code page changes from 1047 to 37")
    rescaled = described("other", ID, AMOUNT.replace("(5)V99", "(4)V999"))
    modify("e", *rescaled, status=1).says("amount changes from", "--correct")
    modify("e", *described("other", AMOUNT, ID), status=1).says("amount moves")
    modify("e", *rescaled, "--correct")
    modify("e", *described("other", ID, FEE, AMOUNT), EFFECTIVE)
    run_until_idle()
    equal(in_json("e"), images)


@test
def replay():
    """convert runs with a cab's versions, to any target but the engine's own"""
    images = make_logs()
    add("e", described=old())
    modify("e", *new(), EFFECTIVE)
    run_until_idle()
    command = ["convert", f"--cab={CAB}", "--engine=e", "--source=IMS1=logs"]
    equal(weir(*command).out, delivered("e"))
    equal(images_of(weir(*command, f"--from={CUTOVER}").changes), images[20:])
    weir(*command, "--format=avro", "--to=again/")
    equal([images_of(containers.read(path)) for path in receivers("again")],
          [images[:20], images[20:]])
    weir(*command, "--format=avro", "--to=one.avro", status=1).says("another Avro schema")
    weir(*command, "--to=./e/", status=1).says("the engine itself delivers there")
    weir(*command, *old(), status=2).says("cannot be given with --cab")

    add("same", described=new())
    modify("same", f"--effective={iso(START + 7200 * SECOND + 450 * MICROSECOND)}")
    stream = weir("convert", f"--cab={CAB}", "--engine=same", "--format=avro", f"--from={CUTOVER}",
                  "logs")
    stream.says("now runs the descriptions")
    equal(images_of(containers.read(stream.out)), images[20:])


def compared(*flags):
    return parse_json(weir("check", f"--cab={CAB}", "--engine=e", "--json", *flags).out)["changed"]


@test
def comparison():
    """check shows what moved between two versions"""
    create()
    add("e", described=old())
    weir("check", f"--cab={CAB}", "--engine=e", status=1).says("no earlier version")
    equal(compared(*old()), [])
    modify("e", *new(), EFFECTIVE)
    [layout] = compared()
    equal([(d["kind"], *(d[side] and d[side]["offset"] for side in ("before", "after")))
           for d in layout["differences"]],
          [("segment_changed", None, None), ("added", None, 6), ("moved", 6, 10)])
    text = weir("check", f"--cab={CAB}", "--engine=e", EFFECTIVE).out.decode()
    assert "amount moves from offset 6 to 10" in text and "reads old data): yes" in text, text


@test
def compatibility():
    """check agrees with Apache's library on which schema reads which"""
    def reads(reader, writer):
        schemas = [avro.schema.parse(weir("schema", *d).out.decode()) for d in (reader, writer)]
        found = ReaderWriterCompatibilityChecker().get_compatibility(*schemas)
        return found.compatibility is SchemaCompatibilityType.compatible

    def verdicts(flags):
        [layout] = compared(*flags)
        return [layout[direction]["compatible"] for direction in ("backward", "forward")]

    create()
    before = described("old", ID, "N PIC 9(4)", AMOUNT, size=40)
    add("e", described=before)
    for fields in (["N PIC 9(12)"], ["N PIC X(4)"], ["M PIC 9(4)"], ["N PIC 9(4) OCCURS 2"], []):
        after = described("new", ID, *fields, AMOUNT, size=40)
        equal(verdicts(after), [reads(after, before), reads(before, after)], str(fields))
    # The library ignores scales. By the specification, decimals match only if they agree.
    rescaled = described("new", ID, "N PIC 9(4)", AMOUNT.replace("(5)V99", "(4)V999"), size=40)
    equal(compared(*rescaled)[0]["backward"]["obstacle"],
          "after_image.amount: decimal(7,2) cannot be read as decimal(7,3)")


main()
