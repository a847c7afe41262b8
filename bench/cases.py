"""The matrix. To add a row, add a Case; a new kind of program is a class in jobs.py.

An input is kept until its last case has run, so the cases that share one stand together.
"""

import shapes
from figures import (BYTE_COST, CORE_PERCENT, MILLISECONDS, NANOS_EACH, PEAK_MIB, PER_CPU_SECOND,
                     PER_SECOND, Case, in_formatters, units_per_second)
from format_jobs import FilterAndMask, ToAvro, ToDebezium
from inputs import BankLog, CardDemoUnload, Extract, Log, Receivers, Unload
from jobs import Check, Convert, ExitCalls, Floor, Inspect, Peer, Simulate
from kafka_jobs import BareProducer, ToKafka
from measure import kernel_name
from serving import Allowance, Beside, Idle, Latency, Serve
from shapes import MEDIUM, PAUTDTL1


def by_kernel(**targets):
    return lambda: targets.get(kernel_name())


def against_peer(name, source, target=None, **how):
    return Case(f"peer: {name}", PER_CPU_SECOND, Convert(source, **how), Peer(EXTRACT), target)


def against_json(name, job, target=None):
    return Case(name, PER_CPU_SECOND, job, Convert(job.input, job.to, job.kernel), target)


def avro(name, source, target=0.8, **how):
    return against_json(f"avro: {name}", ToAvro(source, **how), target)


def layout(name, shape, target=1.5, with_avro=False, **flags):
    source = Log(shape, **flags)
    return [Case(f"layout: {name}", BYTE_COST, Convert(source), Convert(INSERTS), target),
            *([avro(name, source)] if with_avro else [])]


def compressed(name, job, plain):
    return [Case(f"compressed: {name}, CPU", PER_CPU_SECOND, job, plain),
            Case(f"compressed: {name}, elapsed", PER_SECOND, job, plain)]


def to_disk(name, source, to="file"):
    return Case(f"floor: {name}", PER_SECOND, Convert(source, to=to), Floor(source), 0.8)


def against_reading(name, job, target=None):
    return Case(name, PER_SECOND, job, Floor(job.input, writes=False), target)


def tools(name, source):
    return [against_reading(f"check: {name}", Check(source)),
            against_reading(f"inspect: {name}", Inspect(source))]


def serial(name, thread, source, target=None, **how):
    return Case(f"serial: {name}", in_formatters(thread),
                Convert(source, flags=("--threads=1",), by_thread=True, **how), target=target)


def served(name, source, target=0.9):
    return Case(f"server: {name}", PER_SECOND, Serve(source), Convert(source, to="chain"), target)


INSERTS = Log(PAUTDTL1)
EXTRACT = Extract(PAUTDTL1)
UPDATES = Log(PAUTDTL1, mix="1:99:0")
MEMBERS = Log(PAUTDTL1, members=4)
RETAINED = Receivers(PAUTDTL1)
SQUEEZED = Log(PAUTDTL1, compress=100)
SMALL_UNITS = Log(PAUTDTL1, unit_size=1)
HUGE_UNITS = Log(PAUTDTL1, unit_size=100_000, regions=1)
# These need neither the corpus nor the peer.
BANK = BankLog(scale=0.5)
PLAIN = Log(MEDIUM)
MOSTLY_OTHER = Log(MEDIUM, scale=0.1, other=95)
TENTH = Log(MEDIUM, scale=0.1)
ONCE, TENFOLD = Log(MEDIUM, scale=0.5), Log(MEDIUM, scale=5)  # 0.4 and 4 GB.

CASES = [
    against_peer("log", INSERTS, by_kernel(avx512=7, avx2=4, portable=3)),
    against_peer("log, avx2", INSERTS, 4, kernel="avx2"),
    against_peer("extract", EXTRACT, by_kernel(avx512=10, avx2=6)),
    against_peer("extract, avx2", EXTRACT, 6, kernel="avx2"),
    against_peer("to a pipe", INSERTS, to="pipe"),
    serial("one member's reader", "reader", INSERTS, 2),
    serial("the engine, to a chain", "engine", INSERTS, to="chain"),

    against_peer("compressed", SQUEEZED),
    serial("the reader of a compressed log", "reader", SQUEEZED),

    against_peer("units of 1", SMALL_UNITS),
    serial("the reader of units of 1", "reader", SMALL_UNITS),

    against_peer("units of 100,000", HUGE_UNITS),
    served("units of 100,000, to convert", HUGE_UNITS),

    against_peer("updates", UPDATES),
    avro("updates", UPDATES),
    against_json("debezium: updates", ToDebezium(UPDATES)),

    against_peer("four members", MEMBERS),
    serial("the merge of four members", "merge", MEMBERS, 2),

    against_peer("receivers", RETAINED),
    serial("the replay of receivers", "replay", RETAINED),

    against_peer("the example bank", BANK),
    serial("the reader of the example bank", "reader", BANK),
    to_disk("the example bank to a file", BANK),
    served("the example bank, to convert", BANK),
    *tools("the example bank", BANK),

    *layout("30 bytes", shapes.TINY, with_avro=True),
    *layout("wide", shapes.WIDE),
    *layout("4 KB", shapes.HUGE),
    *layout("text", shapes.TEXT, with_avro=True),
    *layout("packed", shapes.PACKED, with_avro=True),
    *layout("occurs", shapes.OCCURS, with_avro=True),
    *layout("binary", shapes.BINARY),
    *layout("COMP-1 and COMP-2", shapes.FLOATS, scale=0.25),
    *layout("depending on", shapes.DEPENDING),
    *layout("redefines", shapes.REDEFINES, with_avro=True),
    *layout("accented", shapes.TEXT, with_avro=True, accents=50),
    *layout("double-byte", shapes.DOUBLE_BYTE, 3, accents=100),
    *layout("national", shapes.NATIONAL, 3, accents=50),
    *layout("1% invalid", MEDIUM, invalid=1),
    *layout("corpus transaction", shapes.TRANSACTION),
    *layout("corpus customer", shapes.CUSTOMER),

    avro("log", INSERTS),
    avro("log, avx2", INSERTS, kernel="avx2"),
    avro("log, portable", INSERTS, kernel="portable"),
    against_json("debezium: log", ToDebezium(INSERTS)),
    against_json("script: filter and mask", FilterAndMask(INSERTS), 0.8),
    Case("kernel: best to portable", PER_CPU_SECOND, Convert(INSERTS),
         Convert(INSERTS, kernel="portable"), 2),
    Case("kernel: avx2 to portable", PER_CPU_SECOND, Convert(INSERTS, kernel="avx2"),
         Convert(INSERTS, kernel="portable"), 2),

    against_reading("floor: 95% other records", Convert(MOSTLY_OTHER), 0.5),
    *tools("95% other records", MOSTLY_OTHER),
    to_disk("unload to a file", Unload(MEDIUM)),
    to_disk("to a file", PLAIN),
    to_disk("to a chain", PLAIN, to="chain"),
    *tools("all changes", PLAIN),
    # The portable kernel makes formatting the limit.
    Case("cores: two to one", PER_SECOND, Convert(PLAIN, kernel="portable", cores=2),
         Convert(PLAIN, kernel="portable", cores=1), 1.8),

    served("to convert", PLAIN),
    Case("server: retention", PER_SECOND,
         Serve(PLAIN, create_flags=("--retpd=7",), run_flags=("--ziip",)),
         Serve(PLAIN, run_flags=("--ziip",)), 0.7),
    Case("server: 99% of commits durable", MILLISECONDS, Latency(PLAIN), Allowance(PLAIN), 1),
    Case("server: units of 3", units_per_second(3), Serve(Log(MEDIUM, 0.5, unit_size=3)),
         target=1e5),
    Case("server: units of 1", units_per_second(1), Serve(Log(MEDIUM, 0.5, unit_size=1)),
         target=5e5),
    Case("server: idle", CORE_PERCENT, Idle(Log(MEDIUM, changes=1000)), target=0.1),
    Case("server: four engines to one", PER_SECOND, Serve(ONCE, engines=4), Serve(ONCE)),
    Case("server: beside a paused engine", PER_SECOND, Beside(ONCE, "paused"), Beside(ONCE), 0.8),
    Case("server: beside --max-rate=100", PER_SECOND, Beside(ONCE, "--max-rate=100"), Beside(ONCE),
         0.8),

    avro("to a chain", ONCE, to="chain"),
    *compressed("JSON", Convert(ONCE, "chain", flags=("--compress",)), Convert(ONCE, "chain")),
    *compressed("Avro, zstandard", ToAvro(ONCE, "chain", codec="zstandard"), ToAvro(ONCE, "chain")),
    *compressed("Avro, deflate", ToAvro(TENTH, "chain", codec="deflate"), ToAvro(TENTH, "chain")),
    Case("kafka: to a bare producer", PER_SECOND, ToKafka(ONCE), BareProducer(ONCE), 0.7),
    Case("simulate", PER_CPU_SECOND, Simulate(ONCE), target=1e6),

    Case("size: 10x input to 1x", PER_CPU_SECOND, Convert(TENFOLD), Convert(ONCE)),
    Case("memory: 10x input to 1x", PEAK_MIB, Convert(TENFOLD), Convert(ONCE), 1.1),
    Case("memory: peak", PEAK_MIB, Convert(ONCE), target=128),

    Case("exit: units of 100", NANOS_EACH, ExitCalls(ONCE, 100), target=1000),
    Case("exit: units of 1", NANOS_EACH, ExitCalls(Log(MEDIUM, scale=0.02), 1)),

    Case("start: CardDemo unload", MILLISECONDS, Convert(CardDemoUnload()), target=30),
    Case("start: 10 changes", MILLISECONDS, Convert(Log(MEDIUM, changes=10)), target=30),
]
