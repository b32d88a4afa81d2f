"""A generated table, written in a random dialect and layout, reads back equal."""

import csv
import io
from random import Random

import pytest

LABELS = ["north", "Old Town", 'the "dock"', "left, upper", "a;b", "Zürich"]
# Templates of a positive and of a negative number.
NUMBER_FORMATS = [
    ("{}", "-{}"),
    ("+{}", "−{}"),
    ("{}", "({})"),
    ("${}", "-${}"),
    ("${}", "(${})"),
    ("{} €", "-{} €"),
    ("{}%", "-{}%"),
]


def generate_columns(rng, row_count):
    """Return numeric columns, with missing values below their first row, and at most one of labels."""
    columns = {}
    for name in rng.sample(["mass", "flow rate", "t", "price, net"], rng.randint(2, 4)):
        values = [rng.randint(-200_000, 900_000) / 100 for _ in range(row_count)]
        has_missing = bool(columns)
        columns[name] = [
            None if has_missing and index and rng.random() < 0.15 else value
            for index, value in enumerate(values)
        ]
    if rng.random() < 0.7:
        columns["site"] = rng.choices(LABELS, k=row_count)
    return dict(rng.sample(list(columns.items()), len(columns)))


def write_text(rng, columns, row_count):
    """Return `columns` as one to three concatenated files that share a random dialect and layout."""
    separator, decimal = rng.choice([",.", ";,", ";.", "\t.", "\t,", "|.", ",,"])
    grouping = rng.choice(["", " ", "," if decimal == "." else "."])
    formats = {name: rng.choice(NUMBER_FORMATS) for name in columns}
    missing = rng.choice(["", "NA", "#N/A", "null"])
    has_bom, has_title, has_sums, has_note = (rng.random() < 0.4 for _ in range(4))

    def format_cell(name, value):
        if value is None or isinstance(value, str):
            return value or missing
        digits = f"{abs(value):,.2f}".translate({ord(","): grouping, ord("."): decimal})
        return formats[name][value < 0].format(digits)

    file = io.StringIO()
    quoting, newline = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n", "\r"])
    writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=newline)
    starts = [0, *sorted(rng.sample(range(1, row_count), min(row_count - 1, rng.randint(0, 2))))]
    for start, end in zip(starts, [*starts[1:], row_count], strict=True):
        file.write("\ufeff" * has_bom)
        if has_title:
            writer.writerows([[f"Monthly report {start}"], []])
        writer.writerow(columns)
        for index in range(start, end):
            writer.writerow(format_cell(name, values[index]) for name, values in columns.items())
        if has_sums and end - start > 4:
            writer.writerow(
                "whole area" if name == "site" else format_cell(name, sum(filter(None, values[start:end])))
                for name, values in columns.items()
            )
        if has_note:
            writer.writerow(["Source: the port office"])
    return file.getvalue()


@pytest.mark.filterwarnings("ignore:warning.skipped-row")
@pytest.mark.parametrize("seed", range(150))
def test_generated_table_reads_back_equal(read_content, get_contents, seed):
    rng = Random(seed)
    row_count = rng.choice([1, 2, 3, 8, 30])
    columns = generate_columns(rng, row_count)
    text = write_text(rng, columns, row_count)
    assert get_contents(read_content(text.encode(rng.choice(["utf-8", "utf-16"])))) == columns, text
