import numpy as np
import pandas as pd
import pytest

import fuzzydsl
from fuzzydsl.model.parameters import iter_parameters

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

X = np.linspace(0, 10, 60)
MIXED_RULES = """USE snorm = probabilistic_sum
INPUT x [0, 10] TERMS low, high
INPUT unused [0, 1] TERMS low, high
OUTPUT y [0, 10] flat = singleton(4)
RULE first: IF x IS low RELAXED 0.2 THEN y IS flat WITH 0.9
BLOCK upper
IF x IS high THEN y = 1 + 0.5 * x^2 / 10"""


def make_config(generations=15, **tune):
    return {"optimiser": {"generations": generations}, "tune": {"holdout": 0, **tune}}


def find_changed_parameters(before, after):
    """Return the kind and the owning variable or rule of each parameter that differs."""
    pairs = zip(iter_parameters(before.structure), iter_parameters(after.structure), strict=True)
    return {(a.kind, a.address[1]) for a, b in pairs if a.value != b.value}


@pytest.fixture(scope="module")
def penguins(examples_directory):
    return fuzzydsl.load(examples_directory / "penguins.fuzzy"), pd.read_csv(
        examples_directory / "penguins.csv"
    ).dropna()


@pytest.mark.parametrize("optimiser", ["evolution_strategy", "differential_evolution", "cma_es"])
def test_tuning_reduces_test_error(penguins, optimiser):
    system, table = penguins
    training_rows, test_rows = table[::2], table[1::2]
    tuned = fuzzydsl.parse(
        str(
            fuzzydsl.tune(
                system, training_rows, make_config() | {"optimiser": {"name": optimiser, "generations": 40}}
            ).system
        )
    )
    before, after = (
        np.sqrt(np.mean((s.evaluate(test_rows).body_mass_g - test_rows.body_mass_g) ** 2))
        for s in (system, tuned)
    )
    assert after < 0.92 * before


def test_reported_errors_match_saved_rules(penguins):
    system, table = penguins
    result = fuzzydsl.tune(system, table, make_config() | {"criterion": "mae"})
    for rules, reported in ((system, result.before), (fuzzydsl.parse(str(result.system)), result.after)):
        assert reported["body_mass_g"] == pytest.approx(
            (np.abs(rules.evaluate(table).body_mass_g - table.body_mass_g).mean(), None)
        )


def test_comments_and_rule_order_are_preserved(penguins):
    def list_comments_and_rules(system):
        return [line.split(" WITH")[0] for line in str(system).splitlines() if line.startswith(("#", "IF"))]

    assert list_comments_and_rules(fuzzydsl.tune(*penguins, make_config()).system) == list_comments_and_rules(
        penguins[0]
    )


def test_result_depends_on_seed_but_not_jobs(penguins):
    system, table = penguins
    table = pd.concat([table] * 30)  # Enough for threads to be used.
    files = [
        str(fuzzydsl.tune(system, table, make_config(3) | {"seed": seed, "jobs": jobs}).system)
        for seed, jobs in ((1, 1), (1, 3), (2, 1))
    ]
    assert files[0] == files[1] != files[2]


def test_known_constants_are_recovered():
    system = fuzzydsl.parse("INPUT x [0, 10] OUTPUT y [-20, 20] ALWAYS y = 1 + 1 * x")
    result = fuzzydsl.tune(system, {"x": X, "y": 7 - 2 * X}, {"optimiser": "cma_es"})
    assert str(result.system).endswith("ALWAYS y = 7 - 2 * x\n")


@pytest.mark.parametrize(
    "variant",
    [
        {"survival": "comma", "parents": 10, "offspring": 30},
        {"selection": "random", "crossover": "one_point"},
        {"selection": "roulette", "crossover": {"name": "multi_point", "points": 3}},
        {"selection": {"name": "tournament", "size": 4}, "mutation": {"probability": 0.5}},
        {"mutation": "uniform"},
    ],
)
def test_each_variant_reduces_error_monotonically(variant):
    result = fuzzydsl.tune(
        fuzzydsl.parse(MIXED_RULES),
        {"x": X, "y": np.sqrt(X)},
        make_config() | {"optimiser": {"generations": 30, **variant}},
    )
    errors = [generation.training for generation in result.history]
    assert errors == sorted(errors, reverse=True)
    assert (len(errors), result.stopped) == (31, "generations")
    assert result.after["y"].training == pytest.approx(errors[-1], rel=0.05)
    assert errors[-1] < errors[0] / 2


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, {("terms", "x"), ("constants", "y"), ("constants", 1), ("weights", 0), ("relaxed", 0)}),
        ({"only": "relaxed, terms"}, {("terms", "x"), ("relaxed", 0)}),
        ({"only": ["weights"], "freeze": "upper"}, {("weights", 0)}),
        ({"freeze": ["x.low", "x.high", "First", "y.flat"]}, {("constants", 1)}),
    ],
)
def test_only_selected_parameters_change(selection, expected):
    system = fuzzydsl.parse(MIXED_RULES)
    tuned = fuzzydsl.tune(system, {"x": X, "y": 8 - 6 * np.exp(-X)}, make_config(**selection)).system
    assert find_changed_parameters(system, tuned) == expected
    assert "x^2" in str(tuned)


def test_early_stopping_follows_held_out_error():
    noise = np.random.default_rng(0).uniform(0, 10, len(X))
    result = fuzzydsl.tune(fuzzydsl.parse(MIXED_RULES), {"x": X, "y": noise}, {"tune": {"patience": 10}})
    errors = [generation.held_out for generation in result.history]
    assert (result.stopped, len(errors) - 1) == ("no_improvement", np.argmin(errors) + 10)
    assert (result.training_rows, result.held_out_rows) == (48, 12)
    assert errors[result.generation] <= min(1.06 * min(errors), errors[0])


def test_interrupt_returns_best_candidate_so_far():
    def interrupt(event):
        if event.stage == "generation 5/500":
            raise KeyboardInterrupt

    result = fuzzydsl.tune(
        fuzzydsl.parse(MIXED_RULES), {"x": X, "y": np.sqrt(X)}, make_config(500), progress=interrupt
    )
    assert (result.stopped, len(result.history)) == ("interrupted", 6)
    assert result.after["y"].training < result.before["y"].training


def test_zero_error_system_is_unchanged():
    system = fuzzydsl.parse(MIXED_RULES)
    assert fuzzydsl.tune(system, {"x": X, **system.evaluate({"x": X})}, make_config()).system == system


@pytest.mark.parametrize(
    "output",
    [
        "OUTPUT y [0, 10] a = gaussian(2, 1) b = gaussian(8, 1)",
        "OUTPUT y [0, 10] a = gaussian(2, 1) b = gaussian(8, 1) USE implication = product",
        "OUTPUT y [0, 10] TERMS a, b USE defuzzifier = bisector",
        "OUTPUT y [0, 10] a = ramp(10, 0) b = points(0, 0, 10, 1) USE defuzzifier = tsukamoto",
    ],
)
def test_each_defuzzifier_and_implication_can_be_tuned(output):
    system = fuzzydsl.parse(
        f"INPUT x [0, 10] TERMS a, b {output} IF x IS a THEN y IS a IF x IS b THEN y IS b"
    )
    result = fuzzydsl.tune(
        system,
        {"x": X, "y": 3 + X / 2},
        make_config(only="y") | {"optimiser": {"generations": 15, "offspring": 20}},
    )
    assert result.after["y"].training < 0.8 * result.before["y"].training
    assert result.after["y"].training == pytest.approx(
        np.sqrt(np.mean((result.system.evaluate({"x": X})["y"] - 3 - X / 2) ** 2))
    )


def test_categorical_and_numeric_outputs_are_tuned_together():
    system = fuzzydsl.parse("""INPUT x [0, 10] TERMS a, b  OUTPUT size ONE OF small, large  OUTPUT y
        IF x IS a THEN size IS small, y = 0  IF x IS b THEN size IS large, y = 1000""")
    result = fuzzydsl.tune(
        system, {"x": X, "size": np.where(X < 3, "small", "large"), "y": 200 + 50 * X}, make_config(150)
    )
    assert result.before["size"].training == pytest.approx(0.2)
    assert result.after["size"].training < 0.15
    assert result.after["y"].training < 40


def test_lagged_system_holds_out_last_rows():
    y = 100 * 0.9 ** np.arange(40)
    result = fuzzydsl.tune(
        fuzzydsl.parse("OUTPUT y ALWAYS y = 0.5 * lag(y, 1)"), {"y": y}, {"optimiser": "cma_es"}
    )
    assert result.before["y"].held_out == pytest.approx(0.4 * np.sqrt(np.mean(y[-9:-1] ** 2)))
    assert str(result.system).endswith("y = 0.9 * lag(y, 1)\n")


@pytest.mark.parametrize(
    ("table", "config", "message"),
    [
        ({"x": X}, {}, "`y`"),
        ({"x": X, "y": X * np.nan}, {}, "no row has a value of `y`"),
        ({"x": X, "y": X}, {"tune": {"only": "wieghts"}}, "did you mean `weights`"),
        ({"x": X, "y": X}, {"tune": {"only": "terms", "freeze": "x"}}, "no parameter is free"),
        ({"x": X, "y": X}, {"optimiser": {"survival": "comma", "offspring": 20}}, "more than `parents`"),
        ({"x": X, "y": 0 * X}, {"criterion": "mape"}, "`mape` is undefined"),
    ],
)
def test_invalid_input_raises_specific_error(table, config, message):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=message):
        fuzzydsl.tune(fuzzydsl.parse(MIXED_RULES), table, config)
