"""Which rows are data, and how the others are reported."""

import pytest

from fuzzydsl.diagnostics import FuzzyDSLError, FuzzyDSLWarning
from fuzzydsl.tables import delimited, read_batches

HEADER = "name,a,b\n"


@pytest.mark.parametrize(
    ("first_preamble", "second_preamble"),
    [
        (HEADER, HEADER),
        (HEADER, '"Name", "A", "B"\n'),
        (HEADER, "Second part\n" + HEADER),
        ("\ufeff" + HEADER, "\ufeff" + HEADER),
        ("\ufeffJanuary\n\n" + HEADER, "\ufeffFebruary\n\n" + HEADER),
        ("January,,\n" + HEADER, "February,,\n" + HEADER),
        ("Survey, north, day 1, run 1\n" + HEADER, "Survey, south, day 2, run 1\n" + HEADER),
        ("Operator,Kim\nSamples,2\n" + HEADER, "Operator,Lee\nSamples,1\n" + HEADER),
        (HEADER + ",kg,m\n", HEADER + ",kg,m\n"),
        (HEADER, "Total,4,6\nSource: the office\n" + HEADER),
    ],
)
def test_concatenated_files_keep_every_data_row(read_content, get_contents, first_preamble, second_preamble):
    with pytest.warns(FuzzyDSLWarning, match="skipped-row"):
        table = read_content(f"{first_preamble}x,1,2\ny,3,4\n{second_preamble}z,1,1\n")
    assert get_contents(table) == {"name": ["x", "y", "z"], "a": [1, 3, 1], "b": [2, 4, 1]}


def test_repeated_header_is_not_written(read_content, write_to_bytes):
    with pytest.warns(FuzzyDSLWarning, match="row 3 was skipped as a repeated header"):
        assert write_to_bytes(read_content("a,b\n1,2\na,b\n3,4\n")) == b"a,b\n1,2\n3,4\n"


def test_repeated_title_in_a_single_column(read_content):
    with pytest.warns(FuzzyDSLWarning, match="rows 5, 6"):
        assert read_content("Boiler log of May\na\n1\n2\nBoiler log of June\na\n7\n").get_numbers(
            "a"
        ).tolist() == [
            1,
            2,
            7,
        ]


def test_mean_may_precede_the_sums(read_content):
    with pytest.warns(FuzzyDSLWarning, match="rows 5, 6 were each skipped as a summary"):
        assert len(read_content(HEADER + "x,5,1\ny,7,3\nz,9,5\nAverage,7,3\nΣ,21,9\n")) == 3


def test_reordered_header_is_an_error(read_content):
    with pytest.raises(FuzzyDSLError, match=r"(?s)reordered-header.*row 3"):
        read_content("a,b\n1,2\nb,a\n3,4\n5,6\n7,8\n")


def test_row_equal_to_default_column_names_is_data(read_content):
    assert len(read_content("0,1\n0.5,7\n0,1\n0.2,9\n")) == 3


@pytest.mark.parametrize(
    "last_row", ["Total (all),60,7.5", "Yhteensä,60,7.5", ",60,7.5", "w,60,", "w,60,2.5", "w,60,7.51"]
)
def test_row_of_sums_is_a_summary(read_content, write_to_bytes, last_row):
    text = f"{HEADER}p,10,1.5\nq,25,4\nr,20,2\ns,4,0\nt,1,0\nu,,\n{last_row}\n"
    with pytest.warns(FuzzyDSLWarning, match="row 8 was skipped as a summary"):
        table = read_content(text)
    assert len(table) == 6
    assert write_to_bytes(table) == text.encode()
    assert len(read_content(text, footer=False)) == 7


@pytest.mark.parametrize(
    "rows",
    [
        ["1,2", "2,4", "3,6"],
        ["5,7", "5,7"],
        ["0,0"] * 6,
        ["0,1", "1,0", "0,0", "1,1"],
        ["-2,1", "1,-1", "2,-1", "-1,2", "0,1"],
        ["10,8", "25,3", "35,4"],
        [f"{2**power},{2**power}" for power in range(12)],
    ],
)
def test_coincidental_sum_is_data(read_content, rows):
    assert len(read_content("\n".join(["a,b", *rows]))) == len(rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k,a,b\nw,1,2\nx,low,high\np,3,4\nq,5,1\nr,7,8\n", "rows 1, 2 were each skipped as a title"),
        ("k,a,b\nw,(lost),(lost)\np,3,4\nq,5,1\n", "row 2 was skipped as a title or units"),
        ("a,b\n-,-\n3,4\n5,1\n", "row 2 was skipped as a title or units"),
        ("k,v\np,red\n# 2,blue\nq,red\n", "row 3 was skipped as a comment"),
        ("k,a\np,1\nq,7\n\nOld Town,\n", "row 5 was skipped as a note"),
        ("a\n1\n\n7\n", "row 3 was skipped as an empty line"),
    ],
)
def test_skipped_row_that_may_be_data_is_reported(read_content, text, expected):
    with pytest.warns(FuzzyDSLWarning, match=expected):
        read_content(text)


@pytest.mark.filterwarnings("ignore:warning.skipped-row")
@pytest.mark.parametrize("block_bytes", range(150, 400, 19))
def test_batch_boundaries_do_not_change_the_rows(monkeypatch, tmp_path, block_bytes):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    sections = [range(1, 50), range(50, 53), range(53, 120)]
    lines = []
    for values in sections:
        lines += [f"Part {values[0]}", "k,a,b", ",kg,m", *(f"p,{value},1" for value in values)]
        lines += [f"everything,{sum(values)},{len(values)}", "Source: the office"]
    (tmp_path / "in.csv").write_text("\n".join(lines))
    values = [value for table in read_batches(tmp_path / "in.csv") for value in table.get_numbers("a")]
    assert values == list(range(1, 120))
