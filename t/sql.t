#!/usr/bin/python3
"""The recipes of docs/sql.md, run as they stand there on the CardDemo unload."""

import contextlib
import csv
import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from decimal import Decimal

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from imslog import START, Log, delete, ebcdic, frame, insert, iso, replace, unload
from server import CAB, add, create, run_until_idle
from weirtest import ROOT, TIMEOUT_SECONDS, Skip, corpus, equal, main, parse_json, test, wait_for, weir, write

PAGE = (ROOT / "docs/sql.md").read_text()
UNLOAD = "AWS.M2.CARDDEMO.IMSDATA.DBPAUTP0.dat"
# Places in PAUTDTL1, counted from its copybook.
OWN_KEY, AMOUNT, MERCHANT = slice(0, 8), slice(74, 81), slice(112, 134)


def run(command, **how):
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=TIMEOUT_SECONDS, **how)
    assert done.returncode == 0, f"status {done.returncode} from {command}\n{done.stderr}"
    return done.stdout


class Database:
    """`client` prints as CSV the result of the query that follows it."""

    def __init__(self, title, client, nul, env=None):
        self.client, self.nul, self.env = client, nul, env
        section = PAGE.split(f"\n## {title}\n")[1]
        self.command = re.search(r"and run `(.*?)`", section)[1]
        write("load.sql", re.search(r"```sql\n(.*?)```", section, re.DOTALL)[1])

    def load(self):
        return run(self.command, shell=True, env=self.env)

    def select(self, query):
        return list(csv.reader(run([*self.client, query], env=self.env).splitlines()))

    def shows(self, rows):
        """`rows` is {concatenated key: segment}."""
        found = self.select("SELECT account, to_json(merchant), amount FROM authorizations")
        equal(sorted((int(account), parse_json(merchant), Decimal(amount)) for account, merchant, amount in found),
              sorted((packed(key[:6]), data[MERCHANT].decode("cp037").rstrip(" ").replace("\0", self.nul),
                      Decimal(packed(data[AMOUNT])).scaleb(-2)) for key, data in rows.items()))


@contextlib.contextmanager
def duckdb():
    if not shutil.which("duckdb"):
        raise Skip("duckdb is not installed")
    yield Database("DuckDB", ["duckdb", "-csv", "-noheader", "bank.duckdb"], nul="\0")


@contextlib.contextmanager
def postgresql():
    """A cluster of its own, which listens only on a socket in its folder."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not initdb:
        raise Skip("PostgreSQL is not installed")
    programs = os.path.dirname(os.path.realpath(initdb))
    with tempfile.TemporaryDirectory(prefix="weir-pg-") as folder:
        owner = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            owner.update(user="nobody", group=65534, extra_groups=[])
        run([f"{programs}/initdb", "--no-sync", "--auth=trust", "--username=weir", "--encoding=UTF8",
             "--no-locale", "data"], **owner)
        env = {"PATH": f"{programs}:{os.environ['PATH']}", "PGHOST": folder, "PGUSER": "weir",
               "PGDATABASE": "postgres", "PGCLIENTENCODING": "UTF8", "PSQLRC": os.devnull}
        server = subprocess.Popen([f"{programs}/postgres", "-D", "data", "-F", "-h", "", "-k", folder],
                                  stderr=subprocess.DEVNULL, env=env, **owner)
        try:
            wait_for(lambda: subprocess.call(["pg_isready", "-q"], env=env) == 0, "PostgreSQL to answer")
            yield Database("PostgreSQL", ["psql", "--csv", "--tuples-only", "-c"], nul="\u2400", env=env)
        finally:
            server.terminate()
            server.wait()


def packed(data):
    digits = data.hex()
    return int(digits[:-1]) * (-1 if digits[-1] == "d" else 1)


def segments():
    """The (name, data) of the real unload, read from its bytes."""
    rest = corpus(f"carddemo/ims/{UNLOAD}").read_bytes()
    while rest:
        length, prefix, size = (int.from_bytes(rest[at:at + 2], "big") for at in (0, 6, 8))
        if rest[4] != 0:
            yield rest[10:18].decode("cp037"), rest[4 + prefix:][:size]
        rest = rest[length:]


def authorizations(rows):
    found = {}
    for name, data in rows:
        if name == "PAUTSUM0":
            account = data[:6]
        else:
            found[account + data[OWN_KEY]] = data
    return found


def changed(data, amount, merchant):
    data = bytearray(data)
    data[AMOUNT], data[MERCHANT] = bytes.fromhex(amount), ebcdic(merchant, 22)
    return bytes(data)


def copy_carddemo():
    """Returns the arguments of the page's `weir convert`."""
    shutil.copytree(corpus("carddemo/ims"), ".", dirs_exist_ok=True)
    return shlex.split(re.search(r"```sh\nweir (.*?)```", PAGE, re.DOTALL)[1].replace("\\\n", ""))


def check_unload(database):
    weir(*copy_carddemo())
    rows = authorizations(segments())
    equal((len(rows), sum(packed(data[AMOUNT]) for data in rows.values())), (202, 183830))
    assert re.search(r"\b202\b\D+\b1838\.30\b", database.load())
    database.shows(rows)
    equal(database.select("SELECT count(*), count(change->'invalid') FROM changes"), [["224", "1"]])


def edit(log, rows):
    """Logs some changes, and makes them in `rows` too."""
    def put(key, data):
        old = rows.get(key)
        rows[key] = data
        return (replace("DBPAUTP0", "PAUTDTL1", data, old, key=key) if old else
                insert("DBPAUTP0", "PAUTDTL1", data, key=key))

    def take(key):
        return delete("DBPAUTP0", "PAUTDTL1", rows.pop(key), key=key)

    a, b, c, d = list(rows)[:4]
    first = dict(rows)
    log.commit(put(a, changed(rows[a], "0000000000010C", "once")), take(b), take(c))
    log.commit(put(a, changed(rows[a], "0999999999999D", 'a "1.50" \\')),
               put(c, changed(first[c], "0000000000007C", "back\0 \\u0000 \\\0 é")),
               put(d, changed(rows[d], "0000000000001C", "doomed")), take(d))
    log.commit(put(bytes.fromhex("00000000999C") + a[6:], first[a]))  # The same own key, elsewhere.


def check_changes(database):
    described = copy_carddemo()[1:7]
    log = Log()
    log.cold_start()
    create()
    add("out", f"--load={UNLOAD}", f"--from={iso(START)}", described=described)
    rows = authorizations(segments())
    edit(log, rows)
    write("logs/1", frame(log.take()))
    run_until_idle()
    database.load()
    database.shows(rows)

    fewer = list(segments())[:5]
    write("fewer", frame(unload([("PAUTSUM0", 1), ("PAUTDTL1", 2)], fewer)))
    weir("modify", CAB, "--engine=out", "--load=fewer", f"--from={iso(log.clock)}")
    log.filler(2)
    rows = authorizations(fewer)
    edit(log, rows)
    write("logs/2", frame(log.take()))
    run_until_idle()
    database.load()
    database.shows(rows)


@test
def duckdb_unload():
    """DuckDB gets each of the unload's 202 authorizations, which total 1838.30"""
    with duckdb() as database:
        check_unload(database)


@test
def duckdb_changes():
    """DuckDB's view follows inserts, updates, deletes and a reload, with awkward text"""
    with duckdb() as database:
        check_changes(database)


@test
def duckdb_decimals():
    """no number passes through a double on its way into DuckDB"""
    with duckdb() as database:
        # No double holds these digits. Weir would quote them, so the line is made by hand.
        write("out/1.jsonl", '{"position":"1","n":-1234567890123456.78}\n')
        database.load()
        equal(database.select("SELECT (change->>'n')::DECIMAL(18,2) FROM changes"), [["-1234567890123456.78"]])


@test
def postgresql_unload():
    """PostgreSQL gets each of the unload's 202 authorizations, which total 1838.30"""
    with postgresql() as database:
        check_unload(database)


@test
def postgresql_changes():
    """PostgreSQL's view follows inserts, updates, deletes and a reload, with awkward text"""
    with postgresql() as database:
        check_changes(database)


main()
