"""Parse the text of a rule file into its model, recovering from each syntax error to report the next."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lark import Lark, UnexpectedInput, UnexpectedToken
from lark.utils import TextSlice

import fuzzydsl_grammars
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, Source, Span
from fuzzydsl.language.builder import ParseContext, SyntaxTreeBuilder, parse_context
from fuzzydsl.language.comments import attach_comments
from fuzzydsl.language.multiword_terms import merge_multiword_terms
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.names import normalise_name
lazy from fuzzydsl.language.error_recovery import SyntaxErrorRecovery

MAX_SYNTAX_ERRORS = 50


class ParseResult(NamedTuple):
    """The parsed statements in `base`, and the syntax `errors`.

    `unparsed_names` holds the normalised names that the invalid statements declare.
    """

    base: RuleBase
    errors: list[Diagnostic]
    unparsed_names: set[str]


def read_grammar(name: str) -> str:
    """Return the text of the Lark grammar `name`."""
    return Path(fuzzydsl_grammars.__file__).with_name(f"{name}.lark").read_text(encoding="utf-8")


@cache
def _get_parser() -> Lark:
    return Lark(read_grammar("fuzzy"), parser="lalr", transformer=SyntaxTreeBuilder())


def read_statements(source: Source) -> RuleBase:
    """Return the unresolved statements of `source`, or raise all of its syntax errors."""
    parsed = parse_source(source)
    if parsed.errors:
        raise FuzzyDSLError(*parsed.errors)
    return parsed.base


def parse_source(source: Source) -> ParseResult:
    """Parse `source`, collecting its syntax errors. Reaching `MAX_SYNTAX_ERRORS` raises them instead."""
    errors: list[Diagnostic] = []
    token = parse_context.set(ParseContext(source, errors))
    try:
        base, unparsed_names = attach_comments(_parse(source.text), source.text), set[str]()
    except UnexpectedInput:
        statements, unparsed_names = _parse_with_recovery(source, errors)
        base = RuleBase(statements=tuple(statements))
    finally:
        parse_context.reset(token)
    base = merge_multiword_terms(base).copy_with(span=Span(source, 0, len(source.text)))
    return ParseResult(base, list(dict.fromkeys(errors)), unparsed_names)


def _parse(text: str, start: int = 0, end: int | None = None) -> list[Statement]:
    return _get_parser().parse(TextSlice(text, start, len(text) if end is None else end))  # type: ignore[return-value]


def _parse_with_recovery(source: Source, errors: list[Diagnostic]) -> tuple[list[Statement], set[str]]:
    """Mask each invalid statement or term of `source`, and resume at the start of its statement."""
    recovery, text, parse_start = SyntaxErrorRecovery(source), source.text, 0
    statements: list[Statement] = []
    unparsed_names: set[str] = set()
    for _ in range(MAX_SYNTAX_ERRORS):
        try:
            return statements + _parse(text, parse_start), unparsed_names
        except UnexpectedInput as error:
            is_at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
            offset = len(text) if is_at_end else error.pos_in_stream or 0
            action = recovery.plan_recovery(text, parse_start, offset, error.interactive_parser.accepts())
        errors.append(action.diagnostic)
        if action.variable_name is not None:
            unparsed_names.add(normalise_name(action.variable_name))
        start, end = action.skipped_range
        text = text[:start] + re.sub(r"[^\n]", " ", text[start:end]) + text[end:]
        try:
            statements += _parse(text, parse_start, action.statement_offset)
            parse_start = action.statement_offset
        except UnexpectedInput:
            pass  # The line was misclassified as the start of a statement.
    raise FuzzyDSLError(*dict.fromkeys(errors)) from None
