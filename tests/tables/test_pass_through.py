"""Columns that are not outputs keep their values between formats, and text never becomes a formula."""

import csv
import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fuzzydsl.tables import as_table, delimited, parquet, read_batches, write_batches

FORMATS = ["csv", "xlsx", "parquet"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1+1", " =1+1", "-1+cmd|' /C calc'!A0"]


def generate_columns(rng, row_count=12):
    """Return columns of Python values, each of one type, which all three formats can represent."""

    def generate_values(convert, low, high):
        return [convert(int(value)) for value in rng.integers(low, high, row_count)]

    return {
        "x": rng.normal(size=row_count).round(6).tolist(),
        "count": generate_values(int, -1000, 1000),
        "phone": generate_values("+{}".format, 10**10, 10**13),
        "version": ["1.10", *generate_values("1.{}".format, 1, 30)[1:]],
        "zip": ["00501", *generate_values("{:05}".format, 0, 10**5)[1:]],
        "account": generate_values(str, 10**19 // 2, 2**63 - 1),
        "serial": generate_values("{}0123456789".format, 10**11, 10**12),
        "lot": generate_values("{}E3".format, 10, 99),
        "note": [
            str(value) for value in rng.choice(['a "b"', "c, d", " é ", "e\nf", "10%", "true"], row_count)
        ],
        "day": generate_values(lambda days: date(2024, 1, 1) + timedelta(days), -9000, 9000),
        "clock": generate_values(lambda minutes: time(*divmod(minutes, 60)), 0, 1440),
        "elapsed": generate_values(lambda seconds: timedelta(seconds=seconds), 0, 500_000),
        "valid": generate_values(bool, 0, 2),
    }


def format_value(value):
    if isinstance(value, timedelta):
        seconds = int(value.total_seconds())
        return f"{seconds // 3600:02}:{seconds % 3600 // 60:02}:{seconds % 60:02}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).lower() if isinstance(value, bool) else str(value)


def format_columns(columns):
    return {name: [*map(format_value, values)] for name, values in columns.items()}


def encode_columns(columns, file_format):
    """Return the bytes of a file of `columns`, written by another library than the product's."""
    file = io.BytesIO()
    if file_format == "parquet":
        pl.DataFrame(columns).write_parquet(file)
    elif file_format == "xlsx":
        book = openpyxl.Workbook()
        for row in [list(columns), *zip(*columns.values(), strict=True)]:
            book.active.append(row)
        for cell in (cell for row in book.active.rows for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        book.save(file)
    else:
        text = io.StringIO()
        csv.writer(text).writerows([list(columns), *zip(*format_columns(columns).values(), strict=True)])
        return text.getvalue().encode()
    return file.getvalue()


def decode_columns(content, file_format):
    if file_format == "parquet":
        return pl.read_parquet(content).to_dict(as_series=False)
    if file_format == "xlsx":
        rows = openpyxl.load_workbook(io.BytesIO(content)).active.values
    else:
        rows = csv.reader(io.StringIO(content.decode(), newline=""))
    return {name: values for name, *values in zip(*rows, strict=True)}


def add_output(table):
    return table.append_columns({"y": table.get_numbers("x") * 2})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("source", "target"), list(product(FORMATS, repeat=2)))
def test_columns_pass_through_each_pair_of_formats(read_content, write_to_bytes, source, target, seed):
    columns = generate_columns(np.random.default_rng(seed))
    table = add_output(read_content(encode_columns(columns, source), f"in.{source}"))
    result = decode_columns(write_to_bytes(table, f"out.{target}"), target)
    assert [*map(float, result.pop("y"))] == [2 * value for value in columns["x"]]
    assert format_columns(result) == format_columns(columns)
    if target != "csv":
        typed_names = ["x", "count"] if source == "csv" else columns.keys() - {"day"}
        assert {name: result[name] for name in typed_names} == {name: columns[name] for name in typed_names}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("file_format", FORMATS)
def test_written_table_reads_back_equal(read_content, write_to_bytes, file_format, seed):
    columns = generate_columns(np.random.default_rng(seed))
    table = read_content(
        write_to_bytes(as_table(pl.DataFrame(columns)), f"out.{file_format}"), f"in.{file_format}"
    )
    assert table.get_numbers("x").tolist() == columns["x"]
    assert decode_columns(write_to_bytes(table), "csv") == format_columns(columns)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.10", "2.05", "NA"], [1.1, 2.05, None]),
        (["5.0", "1e-05", "3"], [5, 1e-5, 3]),
        (["1.10", "1.11"], ["1.10", "1.11"]),
        (["555 123 456", "555 123 457"], ["555 123 456", "555 123 457"]),
        (["5%", "7%"], ["5%", "7%"]),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (["0.12345678901234567891", "0.5"], ["0.12345678901234567891", "0.5"]),
    ],
)
def test_text_becomes_numbers_only_without_loss(read_content, write_to_bytes, cells, expected):
    table = read_content(encode_columns({"x": range(len(cells)), "v": cells}, "csv"))
    assert decode_columns(write_to_bytes(table, "out.parquet"), "parquet")["v"] == expected
    assert table.to_native()["v"].to_list() == expected


def test_later_text_batch_restores_original_text_of_numbers(monkeypatch, tmp_path):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    versions = ["2", "1.5"] * 40 + ["1.10", "1.2.3"]
    (tmp_path / "in.csv").write_bytes(encode_columns({"x": range(82), "version": versions}, "csv"))
    write_batches(read_batches(tmp_path / "in.csv"), tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["version"].to_list() == versions


def make_pandas_frame(index):
    timestamps = pd.date_range("2024-03-30", periods=3)
    columns = {
        "x": [1.0, np.nan, 3.0],
        "grade": pd.Categorical(["high", None, "low"], ["low", "medium", "high"], ordered=True),
        "code": pd.Categorical([3, 1, 3]),
        "nullable": pd.array([2**62 + 1, None, 1], dtype="Int64"),
        "single": np.array([0.1, 2, 3], np.float32),
        "zoned": timestamps.tz_localize("Europe/Berlin"),
        "offset": timestamps.tz_localize("+05:30"),
        "precise": timestamps.as_unit("ns") + pd.Timedelta(1, "ns"),
        "elapsed": pd.to_timedelta(["36h", None, "1s"]).as_unit("ns"),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "amount": [Decimal("1.10"), Decimal("12345678901234567.89"), None],
    }
    return pd.DataFrame(columns, index=index)


INDICES = [
    pd.RangeIndex(10, 16, 2, name="row"),
    pd.RangeIndex(3),
    pd.Index(["a", "b", "c"]),
    pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["site", "visit"]),
]


@pytest.mark.parametrize("index", INDICES)
def test_pandas_types_and_index_round_trip_through_parquet(monkeypatch, tmp_path, write_to_bytes, index):
    monkeypatch.setattr(parquet, "BATCH_CELL_COUNT", 26)
    frame, path = make_pandas_frame(index), tmp_path / "in.parquet"
    frame.to_parquet(path)
    expected = pd.read_parquet(path).assign(y=frame["x"] * 2)
    selection = add_output(as_table(path)).take([2, 0])
    pd.testing.assert_frame_equal(
        pd.read_parquet(io.BytesIO(write_to_bytes(selection, "o.parquet"))), expected.iloc[[2, 0]]
    )
    write_batches(map(add_output, read_batches(path)), path)
    pd.testing.assert_frame_equal(pd.read_parquet(path), expected)
    table = add_output(as_table(frame))
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(write_to_bytes(table, "o.parquet"))), expected)
    pd.testing.assert_frame_equal(table.to_native().drop(columns="y"), frame)


def test_filled_parquet_columns_keep_their_types(read_content, write_to_bytes):
    frame = make_pandas_frame(INDICES[0])
    table = (
        read_content(frame.to_parquet())
        .replace_cells("grade", [1], ["medium"])
        .replace_cells("nullable", [1], [4])
    )
    expected = pd.read_parquet(io.BytesIO(frame.to_parquet()))
    expected.loc[12, "grade"], expected.loc[12, "nullable"] = "medium", 4
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(write_to_bytes(table, "out.parquet"))), expected)


@pytest.mark.parametrize("is_file", [True, False])
def test_pandas_types_and_index_are_exported_to_csv_and_xlsx(read_content, write_to_bytes, is_file):
    frame = make_pandas_frame(INDICES[0])
    table = read_content(frame.to_parquet()) if is_file else as_table(frame)
    texts = ["2024-03-30 00:00:00+01:00", "2024-03-30 00:00:00+05:30", "2024-03-30 00:00:00.000000001"]
    assert [values[0] for values in decode_columns(write_to_bytes(table), "csv").values()] == [
        *["10", "1", "high", "3", str(2**62 + 1), "0.1", *texts, "36:00:00", "2024-01", "1.10"]
    ]
    assert [values[0] for values in decode_columns(write_to_bytes(table, "out.xlsx"), "xlsx").values()] == [
        *[10, 1, "high", 3, str(2**62 + 1), 0.1, *texts, timedelta(hours=36), "2024-01", "1.10"]
    ]


def test_arrow_table_keeps_its_schema(write_to_bytes):
    source = pa.table({"x": [1.0], "name": ["a"], "start": pa.array([0], pa.timestamp("s")), "tags": [["b"]]})
    table = add_output(as_table(source))
    assert table.to_native().drop_columns("y").equals(source)
    assert pq.read_table(io.BytesIO(write_to_bytes(table, "out.parquet")))["tags"].to_pylist() == [["b"]]


@pytest.mark.parametrize("source", ["xlsx", "parquet", "mapping"])
def test_text_written_to_csv_is_never_a_formula(read_content, write_to_bytes, source):
    columns = {"x": range(-7, 0), "=name": FORMULAS}
    table = as_table(columns) if source == "mapping" else read_content(encode_columns(columns, source))
    escaped = [f"'{text}" for text in FORMULAS]
    assert decode_columns(write_to_bytes(table.append_columns({"@label": FORMULAS})), "csv") == {
        "x": [*map(str, columns["x"])],
        "'=name": escaped,
        "'@label": escaped,
    }


def test_signed_constants_are_not_escaped(write_to_bytes):
    texts = ["+49 151 12345678", "-1.5e-3", "-5%", "-$3.00", "-01:30:00", "-", "++"]
    assert decode_columns(write_to_bytes(as_table({"v": texts})), "csv") == {"v": texts}


def test_csv_cells_are_copied_unescaped_beside_escaped_outputs(read_content, write_to_bytes):
    table = read_content('x,=note\n1,=1+1\n2,"@a"\n').append_columns({"=y": ["=A1", "b"]})
    assert write_to_bytes(table) == b"x,=note,'=y\n1,=1+1,'=A1\n2,\"@a\",b\n"
