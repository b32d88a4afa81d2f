"""The syntax of an FCL file: its comments, and the callbacks of its grammar."""

import re
from itertools import groupby
from typing import Any, NamedTuple

from lark import Token, Tree

from fuzzydsl.plugin_api import Clause, Rule, Source, Span, make_error
from fuzzydsl_builtin.formats.reading import text
from fuzzydsl_builtin.formats.reading.syntax import (
    Children,
    ConditionBuilder,
    check_depth,
    get_subconditions,
    make_span,
    strip_parentheses,
)

_COMMENT = re.compile(r"//.*|#.*|(?s:/\*.*?(\*/|\Z)|\(\*.*?(\*\)|\Z))")


class FclNode(NamedTuple):
    """A parse tree node for the grammar rule `kind`. Tokens among its `children` are stored as spans."""

    kind: str
    children: list[Any]

    def find_children(self, kind: str) -> list[FclNode]:
        """Return the child nodes of the grammar rule `kind`."""
        return [child for child in self.children if isinstance(child, FclNode) and child.kind == kind]

    @property
    def tokens(self) -> list[Span]:
        return [child for child in self.children if isinstance(child, Span)]


def mask_comments(source: Source, comments: list[Span]) -> str:
    """Return the text of `source` with each comment replaced by spaces and appended to `comments`."""

    def mask_comment(match: re.Match[str]) -> str:
        if "" in match.groups():
            opening = Span(source, match.start(), match.start() + 2)
            help_text = f"end it with `{'*/' if match[0][0] == '/' else '*)'}`"
            raise make_error("syntax", "this comment is never closed", opening, help_text)
        comments.append(Span(source, *match.span()))
        return " " * len(match[0])

    return _COMMENT.sub(mask_comment, source.text)


def parse_constant(token: Span, description: str) -> float:
    """Return `token` as a number, where FCL also allows a variable. `description` names it in the error."""
    if not text.is_number(token):
        message = f"{description} that is a variable, here {text.quote_excerpt(token)}, is not supported"
        raise make_error("unsupported", message, token, "write a number")
    return float(token.text)


class FclBuilder(ConditionBuilder):
    """The transformer of `fcl.lark`."""

    grammar = "fcl"
    terminal_descriptions = ConditionBuilder.terminal_descriptions | {
        "_ASSIGN": "`:=`",
        "_END_TERMS": "`END_FUZZIFY` or `END_DEFUZZIFY`",
        "KEY": "a setting such as `ACCU : MAX;`",
        "TYPE": "a type such as `REAL`",
        "FORMULA": "a formula",
        "TERM": "`TERM name := ...`",
        "RULE": "`RULE 1 : ...`",
        "RANGE": "`RANGE := (low .. high)`",
    }

    def __default__(self, data: str, children: Children, meta: Any) -> Any:
        if data.startswith("_"):  # Lark splices these into their parents.
            return Tree(data, children)
        return FclNode(
            str(data), [make_span(child) if isinstance(child, Token) else child for child in children]
        )

    def conclusion(self, children: Children) -> tuple[Clause, float | None]:
        if children[-1] is None:
            return children[0], None
        weight = make_span(children[-1])
        parse_constant(weight, "a weight")
        return children[0], text.parse_finite_number(weight)

    def rule(self, children: Children) -> FclNode:
        """Build one rule for each run of conclusions with equal weights.

        A final weight applies to the whole rule, unless an earlier conclusion has a weight.
        """
        keyword, label, condition, *conclusions = children
        if all(weight is None for _, weight in conclusions[:-1]):
            conclusions = [(clause, conclusions[-1][1]) for clause, _ in conclusions]
        condition, span = (
            check_depth(strip_parentheses(condition), get_subconditions),
            make_span(keyword, conclusions[-1][0]),
        )
        rules = [
            Rule(
                condition=condition,
                conclusions=tuple(clause for clause, _ in group),
                weight=weight,
                label=None if label is None or label.isdigit() else str(label),
                span=span,
            )
            for weight, group in groupby(conclusions, lambda pair: 1.0 if pair[1] is None else pair[1])
        ]
        return FclNode("rule", rules)
