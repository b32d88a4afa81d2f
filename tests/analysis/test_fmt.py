import json
import random
import re
from pathlib import Path

import pytest

import fuzzydsl
from fuzzydsl.analysis import formatting
from fuzzydsl.analysis.formatting import format_text

UNFORMATTED = """\
#   A boiler.
input   x [0.0,10]  low=triangle(0,0,6)   # wide
   high = triangle( 4,10,10 )



output y [0,1] terms shut,open
if x is low   # cold
   then y is open with 0.50
if x is high then y is shut
# The end."""
FORMATTED = """\
#   A boiler.
INPUT x [0, 10]
  low  = triangle(0, 0, 6)  # wide
  high = triangle(4, 10, 10)

OUTPUT y [0, 1] TERMS shut, open

IF x IS low THEN y IS open WITH 0.5  # cold
IF x IS high THEN y IS shut
# The end.
"""
ALL_SYNTAX = """
SYSTEM boiler "A # is no comment here" ABOUT rows = 3 , by = "me"
USE tnorm = hamacher ( gamma = 2 ) , snorm = maximum
INPUT x [ 0 , 10 ] UNIT "bar" low = triangle ( 0 , 0 , 6 ) high = triangle ( 4 , 10 , 10 ) DEFAULT 3
INPUT fuel ONE OF gas , "wood#pellets"
LET z [ 0 , 9 ] = - ( x - 1 ) ^ 2 / ( 3 * x + 1 ) - - 9 TERMS small , big
OUTPUT y [ 0 , 1 ] DEFAULT PREVIOUS 0 one = singleton ( 1 ) line = formula ( 0.1 * x )
BLOCK main
RULE first : IF x IS very low RELAXED 0.1 AND ( fuel IS gas OR NOT z IS big ) THEN y IS one WITH 0.8
IF x IS high THEN y IS line
ALWAYS y = 1e-3 + min ( x , 0.2 )
EXPECT x = 1 , fuel = gas GIVES y = 0.5 +- 1
"""


def test_canonical_layout():
    assert format_text(UNFORMATTED) == FORMATTED


@pytest.mark.parametrize("seed", range(60))
def test_formatting_preserves_comments_and_is_idempotent(seed):
    rng, text = random.Random(seed), ""
    for index, token in enumerate(re.findall(r'"[^"]*"|\S+', ALL_SYNTAX)):
        separators = [" "] * 12 + [
            "\n",
            "\n\n\n",
            f' # c{index} "IF\n',
            f"\n\t#c{index}\n",
            f"\n\n## c{index}\n\n",
        ]
        text += rng.choice([" "] if token == "(" else separators) + token
    formatted = format_text(text)
    assert format_text(formatted) == formatted
    assert sorted(re.findall(r"\bc\d+", formatted)) == sorted(re.findall(r"\bc\d+", text))
    row = {"x": 5, "fuel": "gas"}
    assert fuzzydsl.parse(formatted).evaluate(row) == fuzzydsl.parse(ALL_SYNTAX).evaluate(row)


def test_hint_file_needs_no_declarations():
    assert format_text("if wax is high then pour is high") == "IF wax IS high THEN pour IS high\n"


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n"])
def test_file_without_statements_is_unchanged(text):
    assert format_text(text) == text


def test_check_option_does_not_write(run_cli):
    Path("a.fuzzy").write_text(UNFORMATTED)
    Path("b.fuzzy").write_text(FORMATTED)
    assert run_cli("fmt", "--check", "a.fuzzy", "b.fuzzy") == (1, "a.fuzzy needs formatting\n", "")
    assert Path("a.fuzzy").read_text() == UNFORMATTED
    assert run_cli("fmt", "--check", "b.fuzzy") == (0, "", "")


def test_invalid_files_are_skipped_and_others_formatted(run_cli):
    files = {"a.fuzzy": "IF x IS THEN", "b.fuzzy": UNFORMATTED, "c.fis": "[System]"}
    for name, text in files.items():
        Path(name).write_text(text)
    exit_code, stdout, stderr = run_cli("fmt", *files, "absent.fuzzy", "--json")
    assert (exit_code, json.loads(stdout)) == (
        1,
        {"changed": ["b.fuzzy"], "failed": ["a.fuzzy", "c.fis", "absent.fuzzy"]},
    )
    assert "a.fuzzy:1" in stderr
    assert "this is a `fis` file" in stderr
    assert {name: Path(name).read_text() for name in files} == files | {"b.fuzzy": FORMATTED}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_encoding_and_line_endings_are_preserved(run_cli, encoding):
    def encode_text(text):
        return (
            text.replace("A boiler.", "Котёл: давление и температура").replace("\n", "\r\n").encode(encoding)
        )

    Path("a.fuzzy").write_bytes(encode_text(UNFORMATTED))
    exit_code, stdout, stderr = run_cli("fmt", "a.fuzzy")
    assert (exit_code, stdout) == (0, "formatted a.fuzzy\n")
    assert stderr.count("decoded as cp1251") == (encoding == "cp1251")
    assert Path("a.fuzzy").read_bytes() == encode_text(FORMATTED)


@pytest.mark.parametrize("corruption", [("0.5", "0.6"), ("  # wide", "")])
def test_printer_bug_leaves_file_unchanged(run_cli, monkeypatch, corruption):
    monkeypatch.setattr(formatting, "print_rule_base", lambda base: FORMATTED.replace(*corruption))
    Path("a.fuzzy").write_text(UNFORMATTED)
    exit_code, _, stderr = run_cli("fmt", "a.fuzzy")
    assert (exit_code, Path("a.fuzzy").read_text()) == (1, UNFORMATTED)
    assert stderr.startswith("error[cannot-format]")
