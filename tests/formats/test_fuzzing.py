"""Any input text gives either a system or a located error."""

import os
import random
import re
import warnings
from pathlib import Path

import pytest

import fuzzydsl

#: Increase it for a longer fuzzing run.
ROUND_COUNT = int(os.environ.get("FUZZ_ROUNDS", "300"))
FORMATS = ["fis", "fcl", "fll"]
SPECIAL_WORDS = """(* *) /* // := .. 0 -1 1e308 -1e308 1e999 1e-320 nan inf -inf 0.99 1.3 x pi any not
    very and or with none NC false true Function Linear Discrete Binary Constant COSINE GAUSS2
    FUNCTION VAR END_VAR wtaver linear constant function discretemf WeightedSum COGS damper heat OPTION
    fuzzylite"""
LINES = ["\nlock-range: true\n", "\nenabled: false\n", " LOCK : RANGE; ", " DEFAULT := 1; ", "\nVersion=6\n"]
MUTATION_TOKENS = [*"()[],;:='\"#%|.-\n\0\x0c\u2028é٣²", *SPECIAL_WORDS.split(), *LINES]


def mutate_text(text, rng):
    tokens = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        i, j = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        segment = tokens[j : j + rng.randrange(30)]
        tokens[i : i + 1] = rng.choice(
            [
                [""],
                [tokens[j]],
                [rng.choice(MUTATION_TOKENS)],
                [rng.choice(MUTATION_TOKENS), " ", tokens[i]],
                [*segment, tokens[i]],
            ]
        )
    return "".join(tokens[: rng.randrange(len(tokens))] if rng.random() < 0.05 else tokens)


def check_pipeline(text, format, directory):
    """Return the system of `text` after printing, evaluating and exporting it, or None if it is invalid."""
    try:
        system = fuzzydsl.parse(text, format=format)
    except fuzzydsl.FuzzyDSLError as error:
        diagnostics = error.diagnostics
    else:
        assert fuzzydsl.parse(str(system)) == system
        system.evaluate({variable.name: 1.0 for variable in system.inputs})
        try:
            system.save(path := Path(directory, "copy"), format=format)
        except fuzzydsl.FuzzyDSLError:
            return system
        assert len(fuzzydsl.load(path, format=format).inputs) == len(system.inputs)
        return system
    assert all(diagnostic.span and str(diagnostic) for diagnostic in diagnostics)
    return None


@pytest.mark.parametrize("format", FORMATS)
def test_mutated_file_gives_system_or_located_errors(format, sample_texts, tmp_path):
    rng, loaded_count = random.Random(0), 0
    for _ in range(ROUND_COUNT):
        text = mutate_text(sample_texts[format], rng)
        try:
            with warnings.catch_warnings(action="ignore", category=fuzzydsl.FuzzyDSLWarning):
                loaded_count += check_pipeline(text, format, tmp_path) is not None
        except Exception as error:
            error.add_note(text)
            raise
    assert 0 < loaded_count < ROUND_COUNT


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("text", ["", "\n\n", "IF x IS a THEN y IS b", "<html>"])
def test_unrelated_text_is_rejected(format, text, get_first_error):
    assert get_first_error(text, format)


NESTING_DEPTH = 3000


@pytest.mark.parametrize(
    ("format", "old", "new"),
    [
        ("fcl", "NOT ", "NOT " * NESTING_DEPTH),
        (
            "fcl",
            "(Draught is weak)",
            "(heat IS low OR " * NESTING_DEPTH + "heat IS low" + ")" * NESTING_DEPTH,
        ),
        ("fcl", "TRIAN 0 10 50", "FUNCTION " + "2^" * NESTING_DEPTH + "2"),
        (
            "fll",
            "(draught is weak)",
            "(heat is low or " * NESTING_DEPTH + "heat is low" + ")" * NESTING_DEPTH,
        ),
        ("fll", "not strong", "not " * NESTING_DEPTH + "strong"),
        ("fll", "Triangle 0 10 50", "Function " + "heat % " * NESTING_DEPTH + "2"),
        ("fis", "[0 90]", "[0 " + "-" * NESTING_DEPTH + "pi]"),
    ],
    ids=lambda value: value[:20],
)
def test_deep_nesting_is_rejected(format, old, new, sample_texts, get_first_error):
    assert (
        get_first_error(sample_texts[format].replace(old, new), format)[0]
        == "this is nested more than 100 levels deep"
    )


def test_too_many_points_are_rejected(sample_texts, get_first_error):
    text = sample_texts["fll"].replace("Gaussian 0 3", "Discrete" + " 1 1" * 5000)
    assert "points" in get_first_error(text, "fll")[0]


@pytest.mark.parametrize("format", FORMATS)
def test_oversized_file_is_rejected_before_reading(format, tmp_path):
    with (path := tmp_path / f"huge.{format}").open("wb") as file:
        file.truncate(65_000_000)
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="larger than the limit of 64 MB"):
        fuzzydsl.load(path)
