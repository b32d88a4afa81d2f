"""Each dialect and layout of a file parses to the same table as the reference CSV."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fuzzydsl.diagnostics import FuzzyDSLError, FuzzyDSLWarning
from fuzzydsl.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore:warning.ambiguous-encoding")

REFERENCE_CSV = "site,mass,t\nOld Town,1234.5,-3\nPort,0.25,\nPort,17,8\n"
EXPECTED = {"site": ["Old Town", "Port", "Port"], "mass": [1234.5, 0.25, 17], "t": [-3, None, 8]}
SEMICOLON_CSV = REFERENCE_CSV.replace(",", ";").replace(".", ",")
PRESERVED_VARIANTS = {
    "clean": REFERENCE_CSV,
    "semicolons": SEMICOLON_CSV,
    "tabs": REFERENCE_CSV.replace(",", "\t"),
    "tabs and commas": SEMICOLON_CSV.replace(";", "\t"),
    "pipes": REFERENCE_CSV.replace(",", "|"),
    "crlf": REFERENCE_CSV.replace("\n", "\r\n"),
    "cr": REFERENCE_CSV.replace("\n", "\r"),
    "bom": "\ufeff" + REFERENCE_CSV,
    "utf-16": REFERENCE_CSV.encode("utf-16"),
    "utf-16-be": ("\ufeff" + REFERENCE_CSV).encode("utf-16-be"),
    "cp1251": ("Отчёт за январь\n" + SEMICOLON_CSV).encode("cp1251"),
    "cp1252": ("Relevé d'été\n" + REFERENCE_CSV).encode("cp1252"),
    "title": "Survey of 2024, second run\n\n" + REFERENCE_CSV,
    "padded title": "Survey,,\n,,\n" + REFERENCE_CSV,
    "details": "Operator,Lab 2\nSamples,3\nGain,1.5\n\n" + REFERENCE_CSV,
    "comments": "# one, two, three, four\n" + REFERENCE_CSV.replace("Port,17", "# a, b, c, d\nPort,17"),
    "commented header": "# " + REFERENCE_CSV,
    "groups": "Where,Values,\n" + REFERENCE_CSV,
    "units": REFERENCE_CSV.replace("t\n", "t\n,kg,°C\n", 1),
    "sep line": "sep=;\n" + SEMICOLON_CSV,
    "spacer row": REFERENCE_CSV.replace("Port,17", ",,\nPort,17"),
    "footnote": REFERENCE_CSV + "Source: the port office\n",
    "margins": "".join(f",{line},\n" for line in REFERENCE_CSV.splitlines()),
    "stray spaces": REFERENCE_CSV.replace(",", " , ").replace("\n", " \n"),
    "quotes": '"site", "mass", "t"\n"Old Town", "1234.5", "-3"\n"Port", "0.25", ""\n"Port", "17", "8"\n',
    "thousands commas": REFERENCE_CSV.replace("1234.5", '"1,234.5"'),
    "thousands points": SEMICOLON_CSV.replace("1234", "1.234"),
    "thousands spaces": SEMICOLON_CSV.replace("1234", "1\u00a0234"),
    "quoted commas": REFERENCE_CSV.replace("1234.5", '"1234,5"').replace("0.25", '"0,25"'),
    "minus sign": REFERENCE_CSV.replace("-", "−"),
    "aligned": 'site mass t\n"Old Town" 1234.5 -3\nPort 0.25 NA\nPort 17 8\n',
    "wide spaces": "site        mass   t\nOld Town  1234,5  -3\nPort        0,25   *\nPort          17   8\n",
}
NORMALISED_VARIANTS = {
    "empty rows": REFERENCE_CSV.replace("\n", "\n\n") + "  \n,,\n,,\n",
    "no last line end": REFERENCE_CSV.rstrip(),
    "mixed line ends": REFERENCE_CSV.replace("\n", "\r", 2).replace("8\n", "8\r\n"),
    "separators after data": REFERENCE_CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "aligned blanks": "site        mass   t\nOld Town  1234.5  -3\nPort        0.25\nPort          17   8\n",
}


@pytest.mark.parametrize("name", PRESERVED_VARIANTS | NORMALISED_VARIANTS)
def test_dialect_variant_parses_to_reference_table(read_content, get_contents, name):
    assert get_contents(read_content((PRESERVED_VARIANTS | NORMALISED_VARIANTS)[name])) == EXPECTED


@pytest.mark.parametrize("name", PRESERVED_VARIANTS)
def test_dialect_variant_round_trips_byte_for_byte(read_content, write_to_bytes, name):
    content = PRESERVED_VARIANTS[name]
    assert write_to_bytes(read_content(content)) == (
        content.encode() if isinstance(content, str) else content
    )


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
@pytest.mark.parametrize("name", PRESERVED_VARIANTS | NORMALISED_VARIANTS)
@pytest.mark.filterwarnings("ignore:warning.skipped-row")
def test_modified_variant_round_trips_through_each_format(
    read_content, write_to_bytes, get_contents, name, suffix
):
    table = (
        read_content((PRESERVED_VARIANTS | NORMALISED_VARIANTS)[name])
        .replace_cells("t", [1], [2.5])
        .append_columns({"y": [0.1, np.nan, 1e-9]})
    )
    reloaded = read_content(write_to_bytes(table, f"out.{suffix}"), f"again.{suffix}")
    assert get_contents(reloaded) == EXPECTED | {"t": [-3, 2.5, 8], "y": [0.1, None, 1e-9]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3]}),
        ("flow rate\n1.5\n2\n", {"flow rate": [1.5, 2]}),
        ("Report\n\nx\n1\n2\n", {"x": [1, 2]}),
        ('x\n1\n""\n2\n', {"x": [1, None, 2]}),
        ("name\nNew York\nLos Angeles\nRome\n", {"name": ["New York", "Los Angeles", "Rome"]}),
        ("a,b\nx,y\nz,y\n", {"a": ["x", "z"], "b": ["y", "y"]}),
        ("a b\nx y\nz y\n", {"a": ["x", "z"], "b": ["y", "y"]}),
        ("a;b\n", {"a": [], "b": []}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("a,b\n,\n?,2\n3,4\n", {"a": [None, 3], "b": [2, 4]}),
        ("a,b\n1,\n2,\n", {"a": [1, 2], "b": [None, None]}),
        ("m, kg;v, l\n1,5;2,5\n", {"m, kg": [1.5], "v, l": [2.5]}),
        ("1,2,3\n4,5,6\n", {"x0": [1, 4], "x1": [2, 5], "x2": [3, 6]}),
        ("5.1,3.5,a\n4.9,3,b\n", {"x0": [5.1, 4.9], "x1": [3.5, 3], "x2": ["a", "b"]}),
        ("0,1\n0.5,7\n0.2,9\n", {"0": [0.5, 0.2], "1": [7, 9]}),
        ("land,2019,2020\nA,1,5\nB,3,2\n", {"land": ["A", "B"], "2019": [1, 3], "2020": [5, 2]}),
        ("900,902,904,y\n1,5,2,7\n", {"900": [1], "902": [5], "904": [2], "y": [7]}),
        ("1,2,y\n7,5,2\n3,9,4\n", {"1": [7, 3], "2": [5, 9], "y": [2, 4]}),
        (",a\n0,5\n1,6\n", {"column_1": [0, 1], "a": [5, 6]}),
        ('"a" "b"\n"p" 5 6\n"q" 7 8\n', {"column_1": ["p", "q"], "a": [5, 7], "b": [6, 8]}),
        ("#,a\n1,5\n2,6\n", {"#": [1, 2], "a": [5, 6]}),
        ("# a b\n1 5\n2 6\n", {"a": [1, 2], "b": [5, 6]}),
        ("colour,n\n#ff0000,1\n#00ff00,2\n", {"colour": ["#ff0000", "#00ff00"], "n": [1, 2]}),
        ("Results, second run\n\nNa K\n1,5 2\n3,5 4\n", {"Na": [1.5, 3.5], "K": [2, 4]}),
        ("Results, second run\n\nx\n1,5\n3,5\n", {"x": [1.5, 3.5]}),
        ("Lab results 2024\n   a    b c\n   1      2\n", {"a": [1], "b c": [2]}),
        ("Title\na,b\n0.5,1.5\n2.5,3\n", {"a": [0.5, 2.5], "b": [1.5, 3]}),
        ("a    b\n---  ---\n1    2\n", {"a": [1], "b": [2]}),
        pytest.param("\n" * 300 + "a,b\n1,2\n", {"a": [1], "b": [2]}, id="far down"),
        ("k,n\np,1\nq,2\n\nchecked in May\n", {"k": ["p", "q"], "n": [1, 2]}),
        ("a,a,b\n1,2,3\n", {"a_1": [1], "a_2": [2], "b": [3]}),
        ('pipe,n\n5" steel,1\n"a ""b"",\nc",2\n', {"pipe": ['5" steel', 'a "b", c'], "n": [1, 2]}),
        ("  a    b    c\n1.5         3\n  4    5    6\n", {"a": [1.5, 4], "b": [None, 5], "c": [3, 6]}),
    ],
)
def test_atypical_layouts_are_parsed(read_content, get_contents, text, expected):
    assert get_contents(read_content(text)) == expected


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a:b\n1:2\n", {"separator": ":"}, {"a": [1], "b": [2]}),
        ("7,3\n1,2\n", {"header": 1}, {"7": [1], "3": [2]}),
        ("p,q\nr,s\n", {"header": 0}, {"x0": ["p", "r"], "x1": ["q", "s"]}),
        ("p,q\na,b\n1,2\n", {"header": 2}, {"a": [1], "b": [2]}),
        ("łuk\n1\n".encode("cp1250"), {"encoding": "cp1250"}, {"łuk": [1]}),
        ("a\n1\n".encode("utf-16-le"), {"encoding": "utf-16"}, {"a": [1]}),
    ],
)
def test_options_override_layout_detection(read_content, get_contents, content, options, expected):
    assert get_contents(read_content(content, **options)) == expected


@pytest.mark.parametrize(
    ("content", "message_pattern"),
    [
        ("", "the table is empty"),
        (" \n\n", "the table is empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", r"(?s)3 cells, but the table has 2.*row 3"),
        ("a,b\n1,5,2\n2,5,3\n", r"(?s)3 cells, but the table has 2.*row 2"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n", r"(?s)2 cells, but the table has 3.*row 3"),
        ('a,b\n1,"x\n2,"y"\n', r"(?s)never closed.*row 2"),
        (bytes(range(8)) * 9, "table.encoding"),
        (b"\x1f\x8b\x08", "compressed"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1\x15\x04\x00\x00", "damaged"),
        ("a," * 100_001 + "\n", "100,000 columns"),
    ],
    ids=range(11),
)
def test_malformed_file_raises_located_error(read_content, content, message_pattern):
    with pytest.raises(FuzzyDSLError, match=message_pattern):
        read_content(content)


def test_total_row_is_excluded_and_passed_through(read_content, write_to_bytes, get_contents):
    with pytest.warns(FuzzyDSLWarning, match="row 5 was skipped as a summary"):
        table = read_content(REFERENCE_CSV + "Total,1251.75,5\n")
    assert get_contents(table) == EXPECTED
    assert write_to_bytes(table.append_columns({"y": [1, 2, 3]})).endswith(b"Port,17,8,3\nTotal,1251.75,5,\n")


def test_short_row_emits_warning(read_content, get_contents):
    with pytest.warns(FuzzyDSLWarning, match="row 3 has only 2 of the 3 cells"):
        assert get_contents(read_content(REFERENCE_CSV.replace("0.25,", "0.25"))) == EXPECTED


def test_reference_tables_match_pandas_and_round_trip(reference_data_directory, write_to_bytes):
    for path in sorted((reference_data_directory / "data").glob("*/*")):
        table = read_table(path)
        frame = pd.read_csv(path, sep="," if path.suffix == ".csv" else r"\s+", na_values=["?"])
        assert table.columns == tuple(frame.columns)
        for name, series in frame.items():
            if series.dtype.kind in "if":
                np.testing.assert_allclose(table.get_numbers(name), series, rtol=1e-15)
            else:
                assert [label is None for label in table.get_labels(name)] == series.isna().tolist()
        assert write_to_bytes(table, path.name) == path.read_bytes()


PROPERTY_SETTINGS = settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


@PROPERTY_SETTINGS
@given(st.lists(st.text('ab ,;"\n\r\té', max_size=6), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_csv_module_output_round_trips(read_content, write_to_bytes, texts, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("n", "text"), *enumerate(texts)])
    table = read_content(file.getvalue())
    assert table.get_numbers("n").tolist() == list(range(len(texts)))
    assert table.get_labels("text").tolist() == [" ".join(text.split()) or None for text in texts]
    assert write_to_bytes(table) == file.getvalue().encode()


@PROPERTY_SETTINGS
@pytest.mark.filterwarnings("ignore::fuzzydsl.diagnostics.FuzzyDSLWarning")
@given(st.lists(st.sampled_from([*'a1,;. \t"#\n\n\n\r-é\0', "NA", "  ", "2020", "Total"]), max_size=30))
def test_arbitrary_text_gives_table_or_located_error(read_content, write_to_bytes, get_contents, tokens):
    def collect_error_locations():
        try:
            table = read_content("".join(tokens))
            assert all(len(cells) == len(table) for cells in get_contents(table).values())
            assert write_to_bytes(table.append_columns({"y": np.ones(len(table))})) or not len(table)
        except FuzzyDSLError as exception:
            return [diagnostic.location for diagnostic in exception.diagnostics]
        return []

    assert all("in.csv" in location for location in collect_error_locations())
