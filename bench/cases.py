"""The matrix. To add a row, add a Case; a new kind of program is a class in jobs.py."""

import shapes
from figures import (BYTE_COST, CORE_PERCENT, MILLISECONDS, NANOS_EACH, PEAK_MIB, PER_CPU_SECOND,
                     PER_SECOND, Case, units_per_second)
from format_jobs import FilterAndMask, ToFormat
from inputs import CardDemoUnload, Extract, Log, Unload
from jobs import Convert, ExitCalls, Floor, Peer, Simulate
from kafka_jobs import BareProducer, ToKafka
from measure import kernel_name
from serving import Beside, Idle, Latency, Serve
from shapes import MEDIUM, PAUTDTL1


def by_kernel(**targets):
    return lambda: targets.get(kernel_name())


def against_peer(name, source, target=None, **how):
    return Case(f"peer: {name}", PER_CPU_SECOND, Convert(source, **how), Peer(EXTRACT), target)


def layout(name, shape, target=1.5, **flags):
    return Case(f"layout: {name}", BYTE_COST, Convert(Log(shape, **flags)), Convert(INSERTS),
                target)


def against_json(format, name, source, target=0.8, codec=None, **how):
    return Case(f"{format}: {name}", PER_CPU_SECOND, ToFormat(source, format, codec=codec, **how),
                Convert(source, **how), target)


INSERTS = Log(PAUTDTL1)
EXTRACT = Extract(PAUTDTL1)
# These need neither the corpus nor the peer.
PLAIN = Log(MEDIUM)
MOSTLY_OTHER = Log(MEDIUM, scale=0.1, other=95)
ROWS = Unload(MEDIUM)
ONCE, TENFOLD = Log(MEDIUM, scale=0.5), Log(MEDIUM, scale=5)

CASES = [
    against_peer("log", INSERTS, by_kernel(avx512=7, avx2=4, portable=3)),
    against_peer("log, avx2", INSERTS, 4, kernel="avx2"),
    against_peer("extract", EXTRACT, by_kernel(avx512=10, avx2=6)),
    against_peer("extract, avx2", EXTRACT, 6, kernel="avx2"),
    against_peer("to a pipe", INSERTS, to="pipe"),
    against_peer("compressed", Log(PAUTDTL1, compress=100)),
    against_peer("units of 1", Log(PAUTDTL1, unit_size=1)),
    against_peer("units of 100,000", Log(PAUTDTL1, unit_size=100_000, regions=1)),
    against_peer("updates", Log(PAUTDTL1, mix="1:99:0")),
    against_peer("four members", Log(PAUTDTL1, members=4)),

    layout("30 bytes", shapes.TINY),
    layout("wide", shapes.WIDE),
    layout("4 KB", shapes.HUGE),
    layout("text", shapes.TEXT),
    layout("packed", shapes.PACKED),
    layout("occurs", shapes.OCCURS),
    layout("binary", shapes.BINARY),
    layout("depending on", shapes.DEPENDING),
    layout("redefines", shapes.REDEFINES),
    layout("accented", shapes.TEXT, accents=50),
    layout("double-byte", shapes.DOUBLE_BYTE, 3, accents=100),
    layout("1% invalid", MEDIUM, invalid=1),
    layout("corpus transaction", shapes.TRANSACTION),
    layout("corpus customer", shapes.CUSTOMER),

    against_json("avro", "log", INSERTS),
    against_json("avro", "log, avx2", INSERTS, kernel="avx2"),
    against_json("avro", "log, portable", INSERTS, kernel="portable"),
    against_json("avro", "updates", Log(PAUTDTL1, mix="1:99:0")),
    against_json("avro", "to a chain", PLAIN, to="chain"),
    against_json("avro", "zstandard to a chain", PLAIN, None, "zstandard", to="chain"),
    against_json("avro", "30 bytes", Log(shapes.TINY)),
    against_json("avro", "text", Log(shapes.TEXT)),
    against_json("avro", "packed", Log(shapes.PACKED)),
    against_json("avro", "occurs", Log(shapes.OCCURS)),
    against_json("avro", "redefines", Log(shapes.REDEFINES)),
    against_json("avro", "accented", Log(shapes.TEXT, accents=50)),
    against_json("debezium", "log", INSERTS, None),
    against_json("debezium", "updates", Log(PAUTDTL1, mix="1:99:0"), None),

    Case("kernel: best to portable", PER_CPU_SECOND, Convert(INSERTS),
         Convert(INSERTS, kernel="portable"), 2),
    Case("kernel: avx2 to portable", PER_CPU_SECOND, Convert(INSERTS, kernel="avx2"),
         Convert(INSERTS, kernel="portable"), 2),

    Case("floor: to a file", PER_SECOND, Convert(PLAIN, to="file"), Floor(PLAIN), 0.8),
    Case("floor: to a chain", PER_SECOND, Convert(PLAIN, to="chain"), Floor(PLAIN), 0.8),
    Case("floor: unload to a file", PER_SECOND, Convert(ROWS, to="file"), Floor(ROWS), 0.8),
    Case("floor: 95% other records", PER_SECOND, Convert(MOSTLY_OTHER),
         Floor(MOSTLY_OTHER, writes=False), 0.5),

    Case("script: filter and mask", PER_CPU_SECOND, FilterAndMask(INSERTS), Convert(INSERTS), 0.8),
    Case("kafka: to a bare producer", PER_SECOND, ToKafka(PLAIN), BareProducer(PLAIN), 0.7),

    # The portable kernel makes formatting the limit.
    Case("cores: two to one", PER_SECOND, Convert(PLAIN, kernel="portable", cores=2),
         Convert(PLAIN, kernel="portable", cores=1), 1.8),
    Case("simulate", PER_CPU_SECOND, Simulate(PLAIN), target=1e6),

    Case("server: to convert", PER_SECOND, Serve(PLAIN), Convert(PLAIN, to="chain"), 0.9),
    Case("server: four engines to one", PER_SECOND, Serve(PLAIN, engines=4), Serve(PLAIN)),
    Case("server: retention", PER_SECOND,
         Serve(PLAIN, create_flags=("--retpd=7",), run_flags=("--ziip",)),
         Serve(PLAIN, run_flags=("--ziip",)), 0.7),
    Case("server: units of 3", units_per_second(3), Serve(Log(MEDIUM, unit_size=3)), target=1e5),
    Case("server: units of 1", units_per_second(1), Serve(Log(MEDIUM, unit_size=1)), target=5e5),
    Case("server: beside a paused engine", PER_SECOND, Beside(PLAIN, "paused"), Beside(PLAIN), 0.8),
    Case("server: beside --max-rate=100", PER_SECOND, Beside(PLAIN, "--max-rate=100"), Beside(PLAIN),
         0.8),
    Case("server: 99% of commits durable", MILLISECONDS, Latency(PLAIN), target=20),
    Case("server: idle", CORE_PERCENT, Idle(Log(MEDIUM, changes=1000)), target=0.1),

    Case("memory: peak", PEAK_MIB, Convert(TENFOLD), target=128),
    Case("memory: 10x input to 1x", PEAK_MIB, Convert(TENFOLD), Convert(ONCE), 1.1),

    Case("exit: units of 100", NANOS_EACH, ExitCalls(Log(MEDIUM, scale=0.5), 100), target=1000),
    Case("exit: units of 1", NANOS_EACH, ExitCalls(Log(MEDIUM, scale=0.02), 1)),

    Case("start: CardDemo unload", MILLISECONDS, Convert(CardDemoUnload()), target=30),
    Case("start: 10 changes", MILLISECONDS, Convert(Log(MEDIUM, changes=10)), target=30),
]
