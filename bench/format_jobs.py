"""Conversion by a script, or to other formats. Their output is judged by JSON's, which the model has."""

import dataclasses
import functools
import itertools
import re
import subprocess
import types

import avro.datafile
import avro.io

from containers import same_values
from jobs import checked_output_bytes, output_folder
from measure import environment, kernel_name, timed
from weirtest import WEIR, equal, parse_lines, weir

CHECKED_CHANGES = 100


def json_head(source):
    with subprocess.Popen([WEIR, "convert", *source.arguments], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        return parse_lines(b"".join(itertools.islice(process.stdout, CHECKED_CHANGES)))


def check_avro(path, head):
    """Returns the count of records, from the headers of the blocks."""
    with open(path, "rb") as file:
        reader = avro.datafile.DataFileReader(file, avro.io.DatumReader())
        first_block = file.tell()
        same_values(list(itertools.islice(reader, len(head))), head)
        file.seek(first_block)
        count = 0
        while file.peek(1):
            count += reader.raw_decoder.read_long()
            file.seek(reader.raw_decoder.read_long(), 1)
            equal(file.read(len(reader.sync_marker)), reader.sync_marker, "sync markers")
    return count


def check_debezium(path, head):
    with open(path, "rb") as file:
        for event, change in zip(parse_lines(b"".join(itertools.islice(file, len(head)))), head, strict=True):
            for side in ("before", "after"):
                image = change.get(f"{side}_image", {})
                equal({name: event[side][name] for name in image}, image)
        return len(head) + sum(1 for _ in file)


@functools.cache
def checked_bytes(source, flags, kernel):
    """Converts once, untimed."""
    checked_output_bytes(source, kernel)
    path = output_folder() / "out"
    weir("convert", *source.arguments, *flags, f"--to={path}", env=environment(kernel))
    check = check_avro if "--format=avro" in flags else check_debezium
    equal(check(path, json_head(source)), source.changes, "counts of changes")
    return path.stat().st_size


@dataclasses.dataclass
class ToFormat:
    input: object
    format: str
    to: str = "null"  # Or chain.
    kernel: str = None
    codec: str = None

    @property
    def label(self):
        return f"{self.format}, {kernel_name(self.kernel)}"

    def run(self):
        kernel_name(self.kernel)
        source = self.input.prepare()
        flags = (f"--format={self.format}", *([f"--avro-codec={self.codec}"] if self.codec else []))
        size = checked_bytes(source, flags, self.kernel)
        target = [f"--to={output_folder()}/"] if self.to == "chain" else []
        sample = timed([WEIR, "convert", *source.arguments, *flags, *target], kernel=self.kernel)
        assert re.search(rf"\b{source.changes:,} changes", sample.messages), sample.messages
        return dataclasses.replace(sample, changes=source.changes, output_bytes=size)


@dataclasses.dataclass
class FilterAndMask:
    """For PAUTDTL1. The filter lets everything through, so that the rates compare."""
    input: object
    label = "script"

    def run(self):
        source = self.input.prepare()
        plain = weir("convert", "--print-script", *source.described).out.decode()
        script = output_folder() / "script"
        script.write_text(plain.replace("PROCESS INTO", "MASK PA-CARD-NUM KEEP 4;\nPROCESS INTO").replace(
            "REPLICATE(TARGET)", "IF CDCOP(SOURCE) = 'I' AND PA-MERCHANT-STATE <> '??' { REPLICATE(TARGET) }"))
        arguments = [f"--script={script}", *source.paths]
        expected = json_head(source)
        for image in (change["after_image"] for change in expected):
            image["pa_card_num"] = image["pa_card_num"][-4:].rjust(len(image["pa_card_num"]), "*")
        equal(json_head(types.SimpleNamespace(arguments=arguments)), expected)
        sample = timed([WEIR, "convert", *arguments])
        assert re.search(rf"\b{source.changes:,} changes \(", sample.messages), sample.messages
        return dataclasses.replace(sample, changes=source.changes)
