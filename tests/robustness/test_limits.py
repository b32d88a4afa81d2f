import pickle
import re
from importlib import import_module

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl import loading
from fuzzydsl.engine import knots
from fuzzydsl.names import NameIndex

DECLARATIONS = "INPUT x [0, 1] TERMS a, b OUTPUT y "
FIT_COMMAND = "fit tips.csv --target tip"
#: The rows of docs/limits.md, with the constants that each one states.
CONSTANTS = {
    "Rule file": ["files.MAX_RULE_FILE_BYTES"],
    "Rules in a file": ["loading.MAX_RULES"],
    "Nesting of a condition or formula": ["model.resolution.MAX_NESTING_DEPTH"],
    "One lag; all lags together": ["model.resolution.MAX_LAG", "model.resolution.MAX_TOTAL_LAG"],
    "Fuzzy sets concluded for one output": ["model.consistency.MAX_SET_COUNT"],
    "Those sets times their corners and crossings": ["engine.knots.MAX_TABLE_DEGREES"],
    "A term given by points in FIS, FCL or FLL": ["fuzzydsl_builtin.formats.reading.terms.MAX_POINT_COUNT"],
    "YAML file": ["config.yaml_reader.MAX_YAML_FILE_BYTES"],
    "YAML with its aliases written out": [
        "config.yaml_reader.MAX_VALUE_COUNT",
        "config.yaml_reader.MAX_NESTING_DEPTH",
    ],
    "Text table that is read whole": ["tables.delimited.MAX_IN_MEMORY_BYTES"],
    "Parquet table that is read whole": ["tables.parquet.MAX_IN_MEMORY_CELLS"],
    "Row of a text table": ["tables.splitting.MAX_ROW_LENGTH", "tables.delimited.MAX_COLUMN_COUNT"],
    "Workbook that is read": ["tables.workbooks.MAX_UNPACKED_BYTES", "tables.workbooks.MAX_CELL_COUNT"],
    "Sheet that is written": [
        f"tables.sheet_output.{name}" for name in ("MAX_ROW_COUNT", "MAX_COLUMN_COUNT", "MAX_TEXT_LENGTH")
    ],
    "Size of a number to learn from": ["learning.data.scaling.MAX_MAGNITUDE"],
    "Labels of a target": ["learning.data.roles.MAX_LABELS"],
    "Columns of `impute`": ["learning.impute.columns.MAX_COLUMNS"],
    "Candidates times tuned parameters": ["fuzzydsl_builtin.evolution.strategy.MAX_GENERATION_SIZE"],
    "Runs of a study": ["learning.study.plan.MAX_RUNS"],
}
#: The rows that are upper bounds of a setting, with a command that sets it.
SETTINGS = {
    "`parents`, `offspring` or `population`": "tune tipper.fuzzy tips.csv -o o --set optimiser.parents=",
    "Grid of `singleton`: `max_rules`": f"{FIT_COMMAND} --method singleton --set method.max_rules=",
    "Grid of `singleton`: `terms`": f"{FIT_COMMAND} --method singleton --set method.terms=",
    "Grid of `anfis`: `max_rules`": f"{FIT_COMMAND} --method anfis --set method.max_rules=",
    "`subsets` in a level of `gmdh`": f"{FIT_COMMAND} --method gmdh --set method.subsets=",
    "`--folds`": "fit tips.csv --target tip --folds=",
    "`--horizon`": "forecast tips.csv --target tip --horizon=",
    "`forecast.lags`": "forecast tips.csv --target tip --set forecast.lags=",
}


@pytest.fixture(scope="module")
def documented_limits(examples_directory):
    rows = re.findall(
        r"^\| (.+?) \| (\d.*?) \|", (examples_directory.parent / "docs/limits.md").read_text("utf-8"), re.M
    )
    number_pattern = re.compile(r"(\d[\d,e]*)( MB| million)?")
    return {
        description: [
            float(n.replace(",", "")) * (1e6 if unit else 1) for n, unit in number_pattern.findall(limit)
        ]
        for description, limit in rows
    }


def import_constant(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module if module.startswith("fuzzydsl") else f"fuzzydsl.{module}"), name)


def test_documented_limits_match_constants(documented_limits):
    assert documented_limits.keys() == CONSTANTS.keys() | SETTINGS.keys()
    assert {description: documented_limits[description] for description in CONSTANTS} == {
        description: list(map(import_constant, paths)) for description, paths in CONSTANTS.items()
    }


@pytest.mark.parametrize("description", SETTINGS)
def test_error_for_out_of_range_setting_states_limit(
    run_cli, write_tips_table, documented_limits, description
):
    limit = int(documented_limits[description][0])
    code, _, err = run_cli(*f"{SETTINGS[description]}{limit + 1}".split())
    assert code == 1
    assert f" to {limit}\n" in err.replace(",", "")


@pytest.mark.parametrize(
    ("name", "size"),
    [("evolution_strategy", "offspring"), ("differential_evolution", "population"), ("cma_es", "population")],
)
def test_oversized_generation_is_rejected(name, size):
    system = fuzzydsl.parse(DECLARATIONS + "IF x IS a THEN y = 1 " * 250)
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="a generation is limited to 20,000,000"):
        fuzzydsl.tune(system, {"x": [0.1], "y": [2]}, {"optimiser": {"name": name, size: 100_000}})


def test_rules_are_counted_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr(loading, "MAX_RULES", 2)
    text = DECLARATIONS + 'UNIT "then" # then\nIF x IS a THEN y = 1\nALWAYS y = 2\n'
    assert len(fuzzydsl.parse(text).rules) == 2
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=r"(?s)limit of 2 rules.*:4:"):
        fuzzydsl.parse(text + "IF THEN ???")


def test_total_lag_is_limited():
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="total lag exceeds"):
        fuzzydsl.parse(DECLARATIONS + "".join(f"ALWAYS y = lag(x + {i}, 100000) " for i in range(101)))
    assert fuzzydsl.parse(DECLARATIONS + "ALWAYS y = lag(x, 100000) " * 101).rules


def test_set_count_and_table_size_are_limited(monkeypatch):
    def make_overlapping_sets(count):
        terms = "".join(f"t{i} = triangle({i - count}, {i}, {i + count}) " for i in range(count))
        return (
            DECLARATIONS
            + f"[0, {count}] {terms}"
            + "".join(f"IF x IS a THEN y IS t{i} " for i in range(count))
        )

    with pytest.raises(fuzzydsl.FuzzyDSLError, match="1,001 different fuzzy sets"):
        fuzzydsl.parse(make_overlapping_sets(1001))
    monkeypatch.setattr(knots, "MAX_TABLE_DEGREES", 1000)
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="overlap so much"):
        fuzzydsl.parse(make_overlapping_sets(30)).evaluate({"x": 0})


@pytest.mark.parametrize(
    "make_nested_rule",
    [
        lambda n: "ALWAYS y = " + "abs(" * n + "x" + ")" * n,
        lambda n: "IF " + "NOT " * n + "x IS b THEN y = 0.5",
        lambda n: "IF " + "x IS a AND (x IS b OR (" * (n // 2) + "x IS a" + "))" * (n // 2) + " THEN y = 0.5",
    ],
    ids=["calls", "negations", "conditions"],
)
def test_maximum_nesting_depth_is_supported_and_enforced(make_nested_rule):
    system = fuzzydsl.parse(DECLARATIONS + make_nested_rule(100))
    assert {pickle.loads(pickle.dumps(system)), fuzzydsl.parse(str(system))} == {system}
    np.testing.assert_allclose(system.evaluate({"x": 0.5})["y"], 0.5)
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="more than 100 levels"):
        fuzzydsl.parse(DECLARATIONS + make_nested_rule(2000))


def test_diagnostic_count_of_one_statement_is_bounded():
    with pytest.raises(fuzzydsl.FuzzyDSLError) as error_info:
        fuzzydsl.parse(DECLARATIONS + "ALWAYS y = " + " + ".join(f"u{i}" for i in range(1000)))
    assert len(error_info.value.diagnostics) < 250


def test_long_dependency_cycle_is_abbreviated():
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=r"itself: .{,200} needs \.\.\. needs `\w+`\n"):
        fuzzydsl.parse(DECLARATIONS + "".join(f"LET u{i} = u{(i + 1) % 100} " for i in range(100)))


@pytest.mark.parametrize("misspelled_name", ["rpessure_1234", "pressure_1234x"])
def test_typo_at_either_end_gets_suggestion_among_thousands_of_names(misspelled_name):
    assert (
        NameIndex(f"pressure_{i}" for i in range(5000)).suggest(misspelled_name)
        == "did you mean `pressure_1234`?"
    )
