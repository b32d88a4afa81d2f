import pytest

import fuzzydsl
from fuzzydsl.config import LayeredSettings, configure

ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 40))


@pytest.fixture
def configure_from_yaml(tmp_path):
    def read_config(text, *assignments):
        (tmp_path / "c.yaml").write_text(text)
        layers = LayeredSettings.read(tmp_path / "c.yaml")
        for assignment in assignments:
            layers = layers.apply_assignment(assignment)
        return configure(layers)

    return read_config


def test_assignment_overrides_file_and_extends_named_plugin(configure_from_yaml):
    config = configure_from_yaml(
        "seed: 1\noptimiser: {parents: 5, selection: tournament}\ntune:",
        *["seed=2", "optimiser.selection.size=4", "optimiser.mutation.probability=1e-2", "table.separator=,"],
    )
    optimiser = config.get_plugin("optimiser").as_config()
    assert (config.seed, config.table.separator, optimiser["name"], optimiser["parents"]) == (
        2,
        ",",
        "evolution_strategy",
        5,
    )
    assert (optimiser["selection"], optimiser["mutation"]["probability"]) == (
        {"name": "tournament", "size": 4},
        0.01,
    )


@pytest.mark.parametrize("assignment", ["optimiser=cma_es", "optimiser.name=cma_es"])
def test_changing_plugin_discards_previous_settings(configure_from_yaml, assignment):
    assert (
        configure_from_yaml("optimiser: {name: evolution_strategy, parents: 5}", assignment)
        .get_plugin("optimiser")
        .name
        == "cma_es"
    )


def test_operators_replace_only_settings_without_for():
    system = fuzzydsl.parse(
        "USE tnorm = product, snorm = bounded_sum USE tnorm = einstein FOR b OUTPUT y BLOCK b ALWAYS y = 1"
    )
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="`operators.tnorm` has no effect on `b`"):
        configured_system = configure(
            {"operators": {"tnorm": {"name": "yager", "p": 3}, "outside": "extend"}}
        ).apply(system)
    assert [line for line in str(configured_system).splitlines() if line.startswith("USE")] == [
        "USE tnorm = yager(p = 3), snorm = bounded_sum",
        "USE outside = extend",
        "USE tnorm = einstein FOR b",
    ]


def test_every_error_has_line_and_help_text(configure_from_yaml):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as error_info:
        configure_from_yaml(
            "sede: 1\ntune: {holdout: 2}\noptimiser:\n  parnets: 3\n"
            "  selection: {name: tournament, size: 0}\n  crossover: unifrom\n"
        )
    assert [
        (diagnostic.span.line, diagnostic.span.text, diagnostic.help)
        for diagnostic in error_info.value.diagnostics
    ] == [
        (1, "sede", "did you mean `seed`?"),
        (2, "2", "it should be less than 1"),
        (4, "parnets", "did you mean `parents`?"),
        (5, "0", "it should be greater than or equal to 1"),
        (6, "unifrom", "did you mean `uniform`?"),
    ]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("seed: [1", "bad-yaml"),
        ("\tseed: 1", "bad-yaml"),
        ("just words", "bad-yaml"),
        ("seed: 2024-13-45", "bad-yaml"),
        ("seed: !!python/object/apply:os.getcwd []", "bad-yaml"),
        ("seed: 1\nseed: 2", "duplicate-setting"),
        ("seed: " + "[" * 5000, "too-deep"),
        ("seed: &a [*a]", "too-large"),
        (ALIAS_BOMB, "too-large"),
    ],
    ids=range(9),
)
def test_bad_yaml_is_located(configure_from_yaml, text, code):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as error_info:
        configure_from_yaml(text)
    assert [
        (diagnostic.code, diagnostic.span is not None) for diagnostic in error_info.value.diagnostics
    ] == [(code, True)]
