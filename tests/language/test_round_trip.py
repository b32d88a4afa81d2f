"""Printing and then parsing is the identity."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fuzzydsl
from fuzzydsl.language.lexical import KEYWORDS
from fuzzydsl.model.curves import make_curve
from fuzzydsl.model.formulas import (
    ArithmeticExpression,
    FunctionCall,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
)
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import MISSING, And, Assignment, Clause, Not, Or, Rule, make_term_list
from fuzzydsl.model.statements import (
    AboutStatement,
    BlockHeader,
    ExpectStatement,
    NamedValue,
    OutputAssertion,
    SystemHeader,
)
from fuzzydsl.model.variables import Term, Variable

ALL_SYNTAX_FORMS = """\
# Above the header.

# After a blank line.
SYSTEM boiler "Says \\"hello\\" # not a comment"  # Beside it.

USE tnorm = hamacher(gamma = 2), outside = extend
USE implication = product FOR late

INPUT Sepal.Length [-1.5, 1e20] UNIT "см" DEFAULT 3.2
  # About low.
  low  = trapezoid(0, 0, 2, 5)  # Vertical.

  high = gaussian(7, sigma = 1e-7)

INPUT fuel ONE OF gas, 4, "wood pellets" DEFAULT gas
INPUT "Wax (%)" [0, 1] TERMS 1, 2, many
LET ratio [0, 5] = -"Wax (%)"^2 / (1 + lag(Sepal.Length, 2)) TERMS a, b

OUTPUT valve [0, 100] AS log DEFAULT PREVIOUS 0
  fixed  = singleton(2.5)
  sloped = formula(1 + 2 * ratio)

RULE relief:
IF Sepal.Length IS NOT very high OR (ratio IS a AND NOT (fuel IS 4)) THEN valve IS fixed WITH 0.8

BLOCK late
IF ratio IS b RELAXED 0.3 AND "Wax (%)" IS 2 THEN valve IS sloped AND valve = 1 - 2 * ratio
ALWAYS valve = pi()

OUTPUT price [0, 9] CLIPPED DEFAULT 1
OUTPUT grade ONE OF good, bad

ALWAYS price = 3 AND grade IS good POINTS -0.5
ALWAYS price += curve(ratio, -1: 2, 0: -0.5, 4: 1e-7)
IF fuel IS ONE OF gas, 4 AND ratio IS NOT MISSING THEN price -= 2 * ratio
IF fuel IS NOT ONE OF "wood pellets", gas THEN grade IS bad POINTS 4.1 WITH 0.5

EXPECT ratio2 = 1, fuel = gas GIVES valve < 20, valve = 15 +- 0.5, ratio IS a

ABOUT method = gmdh, rows = 50, note = "1"

# The end.
""".replace("ratio2", "Sepal.Length")


def test_every_syntax_form_prints_unchanged():
    assert str(fuzzydsl.parse(ALL_SYNTAX_FORMS)) == ALL_SYNTAX_FORMS


def test_whitespace_and_letter_case_are_insignificant():
    canonical = fuzzydsl.parse(
        "IF x IS very low THEN y IS high WITH 0.5\n"
        "INPUT x [0, 1] TERMS low, high\nOUTPUT y [0, 1] TERMS low, high"
    )
    irregular_text = "\ufeffif X\r\n is VERY Low then\ty is HIGH with .5 input x [0,1] terms low,high "
    irregular_text += "output y [ 0 , 1. ] Terms low , high"
    assert fuzzydsl.parse(irregular_text) == canonical


def test_inner_comments_move_above_the_rule_in_order():
    text = "OUTPUT y\nALWAYS  # one\n  # two\n y = 1  # three\n + 2  # four\n"
    assert str(fuzzydsl.parse(text)) == "OUTPUT y\n\n# one\n# two\n# three\nALWAYS y = 1 + 2  # four\n"


@pytest.mark.parametrize(
    "keyword",
    sorted(
        KEYWORDS - {"IF", "THEN", "IS", "NOT", "AND", "OR"} | {"very", "formula", "lag", "missing", "curve"}
    ),
)
def test_soft_keyword_parses_as_name_where_unambiguous(keyword):
    keyword = keyword.lower()
    system = fuzzydsl.parse(f"""
        INPUT {keyword} [0, 1]
          {keyword} = ramp(0, 1)
        OUTPUT y [0, 1] TERMS other, {keyword}
        OUTPUT z
        IF {keyword} IS {keyword} AND {keyword} IS very {keyword} THEN y IS {keyword}
        ALWAYS z = 2 * {keyword}
        ALWAYS z = {keyword} WITH 0""")
    assert system.evaluate({keyword: 1}) == pytest.approx({"y": 2 / 3, "z": 2})


def test_long_sum_is_wrapped_and_stays_within_nesting_limit():
    names = [f"x{i}" for i in range(2000)]
    system = fuzzydsl.parse(
        " ".join(f"INPUT {name}" for name in names) + " OUTPUT y ALWAYS y = " + " + ".join(names)
    )
    assert max(map(len, str(system).splitlines())) <= 110
    assert fuzzydsl.parse(str(system)).evaluate(dict.fromkeys(names, 1)) == {"y": 2000}


names = st.sampled_from([*sorted(KEYWORDS), "é", "1", "-2", "1e5", "a.b", "a b", "ıf"]) | st.text(max_size=4)
numbers = st.floats(allow_nan=False, allow_infinity=False)


def generate_formulas(name):
    def extend_strategy(operand_strategy):
        def generate_arithmetic(operators):
            return st.builds(
                lambda first, rest: ArithmeticExpression(
                    operators=tuple(s for s, _ in rest), operands=(first, *(o for _, o in rest))
                ),
                operand_strategy,
                st.lists(
                    st.tuples(st.sampled_from(operators), operand_strategy),
                    min_size=1,
                    max_size=1 if operators == "^" else 3,
                ),
            )

        negation = operand_strategy.filter(lambda f: not isinstance(f, NumberLiteral)).map(
            lambda f: UnaryMinus(operand=f)
        )
        return (
            generate_arithmetic("+-")
            | generate_arithmetic("*/")
            | generate_arithmetic("^")
            | negation
            | operand_strategy.map(lambda f: FunctionCall(function="abs", operands=(f,)))
            | st.lists(numbers, min_size=2, max_size=12, unique=True).map(
                lambda xs: make_curve(name, sorted(xs), xs)
            )
        )

    return st.recursive(
        numbers.map(lambda v: NumberLiteral(value=v)) | st.just(VariableReference(name=name)),
        extend_strategy,
        max_leaves=6,
    )


@st.composite
def generate_rule_bases(draw):
    x, kind, y, term, label, title, grade = draw(st.lists(names, min_size=7, max_size=7, unique=True))
    modifiers = st.lists(st.sampled_from(["NOT", "very"]), max_size=2).map(tuple)
    clause = st.builds(
        lambda pair, hedges: Clause(variable=pair[0], term=pair[1], modifiers=hedges),
        st.sampled_from([(x, term), (kind, label)]),
        modifiers,
    )
    clause |= st.sampled_from([make_term_list(kind, [label, title]), Clause(variable=x, term=MISSING)])

    def extend_strategy(operand_strategy):
        operand_lists = st.lists(operand_strategy, min_size=2, max_size=3).map(tuple)
        return (
            operand_strategy.map(lambda c: Not(operand=c))
            | operand_lists.map(lambda c: And(operands=c))
            | operand_lists.map(lambda c: Or(operands=c))
        )

    shape = OperatorCall(
        name="triangle", parameters=tuple(sorted(draw(st.lists(numbers, min_size=3, max_size=3))))
    )
    rule = Rule(
        condition=draw(st.none() | st.recursive(clause, extend_strategy, max_leaves=5)),
        conclusions=(
            Assignment(
                variable=y,
                formula=draw(generate_formulas(x)),
                operator=draw(st.sampled_from(["=", "+=", "-="])),
            ),
            Clause(variable=grade, term=label, points=draw(st.none() | numbers)),
        ),
        weight=draw(st.floats(0, 1)),
        label=draw(st.none() | names),
    )
    statements = [
        SystemHeader(name=title, description=draw(st.none() | names)),
        Variable(role="input", name=x, unit=draw(st.none() | names), terms=(Term(name=term, shape=shape),)),
        Variable(role="input", name=kind, labels=(label, title), default=label),
        Variable(
            role="output",
            name=y,
            range=(0, 1),
            is_clipped=draw(st.booleans()),
            holds_previous=draw(st.booleans()),
            default=draw(st.none() | numbers),
        ),
        Variable(role="output", name=grade, labels=(title, label)),
        BlockHeader(name=title),
        rule,
        ExpectStatement(
            inputs=(NamedValue(name=kind, value=label),),
            assertions=(OutputAssertion(variable=y, comparison=">=", value=draw(numbers)),),
        ),
        AboutStatement(entries=(NamedValue(name=title, value=draw(names | numbers)),)),
    ]
    return RuleBase(statements=tuple(draw(st.permutations(statements))))


@given(generate_rule_bases())
def test_generated_rule_base_round_trips_through_text(base):
    system = fuzzydsl.System.from_rule_base(base)
    restored = fuzzydsl.parse(str(system))
    assert restored == system
    assert str(restored) == str(system)
