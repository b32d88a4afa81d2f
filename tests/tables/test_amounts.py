"""Currencies, accounting signs and magnitude suffixes, and the errors for invalid cells."""

import numpy as np
import pytest

from fuzzydsl.diagnostics import FuzzyDSLError, FuzzyDSLWarning
from fuzzydsl.tables import TableOptions, as_table


@pytest.fixture
def read_column(read_content):
    return lambda cells, **options: read_content(
        "v\tw\n" + "".join(f"{cell}\tx\n" for cell in cells), **options
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$12.50", "-$3.00", "$-4", "+$5", "−$6"], [12.5, -3, -4, 5, -6]),
        (["($3.00)", "$(1,200.50)", "$ (4.00)", "$ 7", "$ -"], [-3, -1200.5, -4, 7, 0]),
        (["$1,200", "350.25", "(12)"], [1200, 350.25, -12]),
        (["1.200,50 €", "-3,00 €", "(4,00 €)", "(5,00) €"], [1200.5, -3, -4, -5]),
        (["CHF 1'200.50", "CHF -3"], [1200.5, -3]),
        (["R$ 1.200,50", "-R$ 3,00"], [1200.5, -3]),
        (["3.50-", "4.25"], [-3.5, 4.25]),
        (["(12%)", "+7.5%", "0", "3 %"], [-12, 7.5, 0, 3]),
        (["1.1K", "3M", "-2.5B", "1T", "950"], [1100, 3e6, -2.5e9, 1e12, 950]),
        (["$1.2m", "($3bn)", "$4 million"], [1.2e6, -3e9, 4e6]),
        (["500k", "1.2m"], [5e5, 1.2e6]),
        (["1,5 Mio. €", "2 Mrd. €"], [1.5e6, 2e9]),
        (["5m", "1.2 m"], [5, 1.2]),
        (["5 km", "2 km"], [5, 2]),
        (["5 m/s", "2 m/s"], [5, 2]),
        (["$12.50"], [12.5]),
        (["$1,200"], [1200]),
        (["\uff11\uff12\uff0e\uff15", "3"], [12.5, 3]),
        (["12%"], [12]),
    ],
)
def test_amounts_are_numbers(read_column, cells, expected):
    table = read_column(cells)
    assert table.get_kind("v") == "number"
    assert table.get_numbers("v").tolist() == expected
    assert as_table({"v": cells}).get_numbers("v").tolist() == expected


def test_suffix_that_may_be_a_unit_is_reported(read_column):
    with pytest.warns(FuzzyDSLWarning, match="`K` in column `v` was read as a magnitude"):
        assert read_column(["300K", "310K"]).get_numbers("v").tolist() == [300_000, 310_000]


@pytest.mark.parametrize("cells", [["1A", "1B", "2B", "3B", "1B"], ["2-", "2+", "1-", "2-"]])
def test_codes_with_suffixes_are_labels(read_column, cells):
    assert read_column(cells).get_kind("v") == "label"


def test_tenors_are_column_names(read_content):
    assert read_content("Date,1M,3M,6M\n2024-01-02,5.5,5.4,5.2\n").columns == ("Date", "1M", "3M", "6M")


@pytest.mark.parametrize("index", range(4))
@pytest.mark.parametrize(
    ("valid_cells", "invalid_cell"),
    [
        *((["$12.50", "-$3.00", "$4"], cell) for cell in ["oops", "€3", "5%", "($3", "-$-3", "$1,5"]),
        *((["12%", "7.5%", "1%"], cell) for cell in ["oops", "0.5", "3 kg"]),
        *((["1.2K", "3M", "7"], cell) for cell in ["4X", "1e3K"]),
        (["true", "false", "true"], "maybe"),
    ],
)
def test_error_names_only_the_invalid_cell(read_column, valid_cells, invalid_cell, index):
    with pytest.raises(FuzzyDSLError) as raised:
        read_column([*valid_cells[:index], invalid_cell, *valid_cells[index:]], header=1).get_numbers("v")
    [diagnostic] = raised.value.diagnostics
    assert diagnostic.message.startswith(f"`{invalid_cell}`")
    assert diagnostic.location.endswith(f"row {index + 2}, column `v`")


@pytest.mark.parametrize("command", ["fit --target y --folds 0", "forecast --target y --time t", "impute"])
def test_options_suggested_in_help_text_succeed(run_cli, tmp_path, command):
    rng = np.random.default_rng(0)
    rows = [f"{index},{'unknown' if index == 7 else index % 3},{rng.normal():.2f}\n" for index in range(30)]
    (path := tmp_path / "in.csv").write_text("t,grade,y\n" + "".join(rows))
    name, *options = command.split()
    exit_code, _, stderr = run_cli(name, str(path), *options)
    assert exit_code == 1
    for suggested_options in ["--ignore grade", "--set table.labels=grade"]:
        assert f"`{suggested_options}`" in stderr
        assert run_cli(name, str(path), *options, *suggested_options.split())[0] == 0


def test_labels_setting_applies_to_typed_columns_and_reports_unknown_names():
    with pytest.warns(FuzzyDSLWarning, match="`table.labels` names `other`"):
        table = as_table({"zone": [1, 2, 1]}, TableOptions(labels="Zone,other"))
    assert table.get_kind("zone") == "label"
