"""Conversion by a script, or to other formats. Their references are judged by JSON's."""

import functools

import avro.datafile
import avro.io

from containers import same_values
from jobs import Convert, convert_plainly, first_lines, job, output_folder, reference
from measure import HELPERS, digest_of_files, environment
from weirtest import equal, weir, write

CHECKED_CHANGES = 100


def json_head(source):
    return first_lines(reference(source))[:CHECKED_CHANGES]


def check_avro(path, head):
    """Returns the count of records, from the headers of the blocks."""
    with open(path, "rb") as file:
        reader = avro.datafile.DataFileReader(file, avro.io.DatumReader())
        first_block = file.tell()
        same_values([next(reader) for _ in head], head)
        file.seek(first_block)
        count = 0
        while file.peek(1):
            count += reader.raw_decoder.read_long()
            file.seek(reader.raw_decoder.read_long(), 1)
            equal(file.read(len(reader.sync_marker)), reader.sync_marker, "sync markers")
    return count


@functools.cache
def avro_reference(source, arguments):
    path = output_folder() / "out"
    weir("convert", *arguments, "--threads=1", f"--to={path}", env=environment("portable"))
    equal(check_avro(path, json_head(source)), source.changes, "counts of changes")
    return digest_of_files([path])


@job
class ToAvro(Convert):
    codec: str = "null"
    label = "avro"

    def arguments(self):
        return *self.input.arguments, "--format=avro", f"--avro-codec={self.codec}"

    def reference(self):
        return avro_reference(self.input, self.arguments())


class ToDebezium(Convert):
    label = "debezium"

    def arguments(self):
        return *self.input.arguments, "--format=debezium"

    def reference(self):
        output, head = convert_plainly(*self.arguments()), json_head(self.input)
        equal(output.lines, self.input.changes, "counts of changes")
        for event, change in zip(first_lines(output)[:len(head)], head, strict=True):
            for side in ("before", "after"):
                image = change.get(f"{side}_image", {})
                equal({name: event[side][name] for name in image}, image)
        return output


class FilterAndMask(Convert):
    """For PAUTDTL1. The filter lets everything through, so that the rates compare."""
    label = "script"

    def arguments(self):
        script = weir("convert", "--print-script", *self.input.described).out.decode()
        script = script.replace("PROCESS INTO", "MASK PA-CARD-NUM KEEP 4;\nPROCESS INTO").replace(
            "REPLICATE(TARGET)",
            "IF CDCOP(SOURCE) = 'I' AND PA-MERCHANT-STATE <> '??' { REPLICATE(TARGET) }")
        return f"--script={write(HELPERS / 'script', script)}", *self.input.paths

    def reference(self):
        output, expected = convert_plainly(*self.arguments()), json_head(self.input)
        for image in (change["after_image"] for change in expected):
            image["pa_card_num"] = image["pa_card_num"][-4:].rjust(len(image["pa_card_num"]), "*")
        equal(first_lines(output)[:len(expected)], expected)
        equal(output.lines, self.input.changes, "counts of changes")
        return output
