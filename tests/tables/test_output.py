"""Writing, batches, workbooks and Parquet."""

import io
import zipfile
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.tables import as_table, delimited, parquet, read_batches, read_table, write_batches, write_table


def make_workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy", "strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return file.getvalue()


def test_only_replaced_cells_change_in_output(read_content, write_to_bytes):
    table = read_content('Lab\r\nid;n;v;k\r\n007; 1;1,50;"a"\r\n008;?;NA;\r\n')
    table = (
        table.replace_cells("n", [1], [2.0]).replace_cells("v", [1], [0.125]).replace_cells("k", [1], ["b;c"])
    )
    assert write_to_bytes(table) == b'Lab\r\nid;n;v;k\r\n007; 1;1,50;"a"\r\n008;2;0,125;"b;c"\r\n'


def test_replaced_cell_gets_column_unit(read_content, write_to_bytes):
    assert (
        write_to_bytes(read_content("a,b\n5%,1\n7%,2\n,3\n").replace_cells("a", [2], [6]))
        == b"a,b\n5%,1\n7%,2\n6%,3\n"
    )


def test_appended_column_never_overwrites_input(read_content, write_to_bytes):
    table = read_content("Y,y_predicted\n1,2\n").append_columns({"y": [3.0], "k": ["a,b"]})
    assert write_to_bytes(table) == b'Y,y_predicted,y_predicted_predicted,k\n1,2,3,"a,b"\n'


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("in.tsv", "out.csv", b'a,b\n1.5,"x,y"\n'),
        ("in.csv", "out.csv", b"a\tb\n1.5\tx,y\n"),
        ("in.tsv", "out.txt", b"a\tb\n1.5\tx,y\n"),
    ],
)
def test_output_suffix_selects_separator(read_content, write_to_bytes, source, output, expected):
    assert write_to_bytes(read_content("a\tb\n1.5\tx,y\n", source), output) == expected


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_floats_round_trip_exactly(read_content, write_to_bytes, suffix):
    rng = np.random.default_rng(0)
    values = np.append(
        rng.normal(size=200) * 10.0 ** rng.integers(-300, 300, 200), [0.1 + 0.2, np.nan, np.inf]
    )
    table = read_content(
        write_to_bytes(as_table({"v": values, "n": np.arange(203)}), f"out.{suffix}"), f"in.{suffix}"
    )
    np.testing.assert_array_equal(table.get_numbers("v"), values)


@pytest.mark.filterwarnings("ignore:warning.ambiguous-encoding")
def test_stdin_dialect_is_preserved_on_stdout(monkeypatch, capsysbinary):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("масса;b\n1,5;2\n".encode("cp1251"))))
    write_batches(
        (table.append_columns({"y": table.get_numbers("масса") * 3}) for table in read_batches("-")), None
    )
    assert capsysbinary.readouterr().out == "масса;b;y\n1,5;2;4,5\n".encode("cp1251")


@pytest.mark.filterwarnings("ignore:warning.ambiguous-encoding")
def test_unencodable_text_is_rejected(read_content, write_to_bytes):
    with pytest.raises(FuzzyDSLError, match="`цена` cannot be written"):
        write_to_bytes(read_content("durée,b\n1,2\n".encode("cp1252")).append_columns({"цена": [1.0]}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
@pytest.mark.parametrize("block_bytes", [200, 204, 336])
@pytest.mark.filterwarnings("ignore:warning.ambiguous-encoding")
def test_batched_read_matches_single_read(monkeypatch, tmp_path, encoding, block_bytes):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    notes = ["plain"] * 40 + ['"две\nстроки; вместе"'] * 40
    lines = ["Title", "n;note", *(f"{index},5;{note}" for index, note in enumerate(notes))]
    path = tmp_path / "in.csv"
    path.write_bytes(content := "".join(line + "\r\n" for line in lines).encode(encoding))
    batches = list(read_batches(path))
    assert len(batches) > 3
    assert np.concatenate([batch.get_numbers("n") for batch in batches]).tolist() == [
        n + 0.5 for n in range(80)
    ]
    assert batches[-1].format_location(-1).endswith("row 82")
    assert read_table(path).get_labels("note")[-1] == "две строки; вместе"
    write_batches(read_batches(path), path)
    assert path.read_bytes() == content


def test_error_in_later_batch_leaves_no_output(monkeypatch, tmp_path):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    (tmp_path / "in.csv").write_text("a,b\n" + "1,2\n" * 99 + "oops,2\n")
    results = (
        table.append_columns({"y": table.get_numbers("a")}) for table in read_batches(tmp_path / "in.csv")
    )
    with pytest.raises(FuzzyDSLError, match="row 101"):
        write_batches(results, tmp_path / "out.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_later_batch_widens_parquet_column(monkeypatch, tmp_path):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    (tmp_path / "in.csv").write_text("a,b,id\n" + "1,,007\n" * 99 + "2.5,x,112\n")
    write_batches(read_batches(tmp_path / "in.csv"), tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [(1, None, "007")] * 99 + [(2.5, "x", "112")]


def test_parquet_keeps_its_types_through_batches(monkeypatch, tmp_path):
    monkeypatch.setattr(parquet, "BATCH_CELL_COUNT", 8)
    frame = pl.DataFrame({"n": [1, None, 2**60], "k": ["NA", None, "b"], "d": [date(2024, 1, 31)] * 3})
    frame.write_parquet(tmp_path / "in[1].parquet")
    assert [len(batch) for batch in read_batches(tmp_path / "in[1].parquet")] == [2, 1]
    write_batches(read_batches(tmp_path / "in[1].parquet"), tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)


SHEET_ROWS = [
    ["Survey"],
    [],
    ["id", "v", "day", "ok", "text"],
    ["007", 1.23456789012345e-7, datetime(2024, 1, 31), True, "=1+1"],
    ["12", "NA", datetime(2024, 2, 1), False, " a, b"],
]


def test_sheet_values_are_read_exactly(read_content, write_to_bytes):
    table = read_content(make_workbook(Notes=[["Read me first"]], Data=SHEET_ROWS), "in.xlsx")
    assert table.get_numbers("v")[0] == 1.23456789012345e-7
    assert table.get_dates("day")[1] == np.datetime64("2024-02-01")
    assert table.format_location(1).endswith("in.xlsx, sheet `Data`, row 5")
    assert write_to_bytes(table).decode().splitlines()[-1] == '12,NA,2024-02-01,false," a, b"'


def test_sheet_output_preserves_cell_types(read_content, write_to_bytes):
    table = read_content(make_workbook(Data=SHEET_ROWS), "in.xlsx").replace_cells("v", [1], [2.5])
    frame = pl.read_excel(
        write_to_bytes(table, "out.xlsx"), sheet_name="Data", read_options={"header_row": 2}
    )
    assert frame.row(1) == ("12", 2.5, date(2024, 2, 1), False, " a, b")


def test_sheet_output_writes_text_as_strings(read_content, write_to_bytes):
    texts = ["=1+1", "{=A1}", "http://example.org", "<r>x</r>", "007"]
    content = write_to_bytes(
        read_content("=A1,n\n" + "".join(f"{text},12345678901234567\n" for text in texts)), "out.xlsx"
    )
    assert pl.read_excel(content).to_dict(as_series=False) == {"=A1": texts, "n": ["12345678901234567"] * 5}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


def test_multiple_data_sheets_require_sheet_option(read_content):
    content = make_workbook(Old=[["a", "b"], [1, 2]], New=[["a", "b"], [3, 4]])
    with pytest.raises(FuzzyDSLError, match=r"(?s)`Old` and `New`.*table.sheet"):
        read_content(content, "in.xlsx")
    assert [read_content(content, "in.xlsx", sheet=sheet).get_numbers("a")[0] for sheet in ("new", 1)] == [
        3,
        1,
    ]
    with pytest.raises(FuzzyDSLError, match="did you mean `New`"):
        read_content(content, "in.xlsx", sheet="Neww")


def test_input_workbook_is_never_overwritten(read_content, tmp_path):
    table = read_content(content := make_workbook(Data=SHEET_ROWS), "in.xlsx")
    with pytest.raises(FuzzyDSLError, match="another name"):
        write_table(table, tmp_path / "in.xlsx")
    assert (tmp_path / "in.xlsx").read_bytes() == content


def test_sheet_range_over_cell_limit_is_rejected(read_content):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD10000", 1)
    with pytest.raises(FuzzyDSLError, match="XFD10000"):
        read_content(file.getvalue(), "in.xlsx")
