"""What the jobs read: simulated logs, unloads and extracts, made when first needed.

An input has `changes`, `paths`, the `arguments` with which convert reads it, and `check(head)`,
which judges the first parsed lines of the output against the model's reading of the same bytes.
"""

import contextlib
import itertools
import pathlib
import shutil
import tempfile
import types

import model
import server
from measure import HELPERS, SETTINGS
from simulation import BANK, simulate, source_flags
from weirtest import corpus, equal

# Nothing but inserts and their commits, unless a case says otherwise.
PLAIN = {"mix": "1:0:0", "unit_size": 10, "aborts": 0, "savepoints": 0, "compress": 0, "split": 0,
         "other": 0, "accents": 0, "fast_path": 0}
USUAL_SEGMENT_BYTES = 200


class Log:
    """Flags of `weir simulate` are given as keywords. `scale` multiplies the amount of data."""
    usual_flags = PLAIN

    def __init__(self, shape, scale=1, **flags):
        self.shape = shape
        self.scale = scale
        self.flags = {**self.usual_flags, **flags}
        self.folder = None

    def prepare(self):
        if self.folder is None:
            self.described = self.shape.flags()
            self.folder = pathlib.Path(tempfile.mkdtemp(prefix="input-", dir=HELPERS))
            self.changes = self.flags.get("changes") or int(
                SETTINGS.changes * self.scale * min(1, USUAL_SEGMENT_BYTES / self.shape.size))
            self.generate()
        return self

    def discard(self):
        if self.folder is not None:
            shutil.rmtree(self.folder)
        self.folder = None

    def simulate(self, **more):
        flags = {"changes": self.changes, "segment": self.shape.segment, **self.flags, **more}
        self.summary = simulate(*(f"--{name.replace('_', '-')}={value}"
                                  for name, value in flags.items() if value is not None),
                                described=self.described)

    def generate(self):
        self.simulate(to=f"{self.folder}/")
        if "members" in self.flags:
            self.sources = model.members(self.folder)
            self.paths = [file for member in self.sources.values() for file in model.files(member)]
            self.arguments = [*self.described, *source_flags(self.sources)]
        else:
            self.sources = self.folder
            self.paths = model.files(self.folder)
            self.arguments = [*self.described, *self.paths]

    def expected(self):
        """(uow, change) for each change, in order."""
        return ((unit.token.hex().upper(), change)
                for unit in model.merged_units(self.sources) for change in unit.changes)

    def check(self, head):
        uows, changes = zip(*itertools.islice(self.expected(), len(head)))
        equal([line["uow"] for line in head], list(uows))
        equal([line["change_op"] for line in head], [model.OPERATIONS[c.function] for c in changes])
        self.shape.check([line[name] for line in head for name in ("after_image", "before_image")
                          if name in line],
                         [data for c in changes for data in (c.data, c.before) if data is not None])
        equal(any("invalid" in line for line in head), "invalid" in self.flags, "invalid fields")


class BankLog(Log):
    """The example bank, with simulate's defaults: four segment types, every operation, aborts,
    savepoints, and other records."""
    usual_flags = {}

    def __init__(self, scale):
        super().__init__(types.SimpleNamespace(flags=lambda: BANK, segment=None, size=1), scale)

    def check(self, head):
        changes = model.output(model.merged_units(self.sources))
        equal(head, list(itertools.islice(changes, len(head))))


class Receivers(Log):
    """What a server has retained of a Log with these settings."""

    def generate(self):
        self.sources = self.folder / "logs"
        self.simulate(to=f"{self.sources}/")
        with contextlib.chdir(self.folder):
            server.create("--retpd=7", sources={"IMS": self.sources})
            server.add("files", described=self.described)
            server.run_until_idle()
            shutil.rmtree("files")
        self.paths = server.receivers(self.folder / f"{server.CAB}.state/receivers")
        self.arguments = [*self.described, *self.paths]


class Extract(Log):
    """The same segments as a Log with these settings, as bare records."""

    def generate(self):
        self.paths = [self.folder / "extract"]
        self.simulate(to="/dev/null", extract=self.paths[0])
        self.arguments = [*self.shape.extract_flags(), *self.paths]

    def expected(self):
        with open(self.paths[0], "rb") as file:
            while data := file.read(self.shape.size):
                yield None, model.Change("", "", "ISRT", data=data)


class Unload(Log):
    """Of a shape that is a root."""

    def generate(self):
        self.paths = [self.folder / "unload"]
        self.simulate(to="/dev/null", unload=self.paths[0], roots=self.changes, changes=0)
        self.arguments = [*self.described, *self.paths]

    def expected(self):
        return ((None, model.Change("", "", "ISRT", data=model.unloaded_data(record)))
                for record in model.records(self.paths[0]) if record[4] != 0)


class CardDemoUnload:
    """The real one, with answers that its publisher's data gives."""
    changes = 224

    def prepare(self):
        folder = corpus("carddemo/ims")
        self.paths = [folder / "AWS.M2.CARDDEMO.IMSDATA.DBPAUTP0.dat"]
        self.arguments = [f"--dbd={folder / 'DBPAUTP0.dbd'}", "--ccsid=37",
                          f"--copybook=PAUTSUM0={folder / 'CIPAUSMY.cpy'}",
                          f"--copybook=PAUTDTL1={folder / 'CIPAUDTY.cpy'}", *self.paths]
        return self

    def discard(self):
        """It is read where it lies."""

    def check(self, head):
        amounts = [line["after_image"].get("pa_transaction_amt", 0) for line in head]
        equal(str(sum(amounts)), "1838.30")
