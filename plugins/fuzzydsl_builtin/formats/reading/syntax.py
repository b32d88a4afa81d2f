"""Parse a span of a file with a Lark grammar, and build the condition nodes that the grammars share."""

import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from typing import Any, ClassVar, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken
from lark.utils import TextSlice

from fuzzydsl import FuzzyDSLError
from fuzzydsl.plugin_api import NOT, And, Clause, Condition, Formula, Not, Or, Source, Span, make_error
from fuzzydsl_builtin.formats.reading.text import quote_excerpt

Children = list[Any]

#: The readers recurse into conditions and formulas, so they reject deeper ones.
MAX_NESTING_DEPTH = 100

#: The parsers are shared between threads, so their transformers cannot store the source.
_source: ContextVar[Source] = ContextVar("source")


class GrammarTransformer(Transformer[Token, Any]):
    """The callbacks for the grammar file named `grammar`, which is parsed from `start_rule`."""

    grammar: ClassVar[str]
    start_rule: ClassVar[str] = "start"
    #: The descriptions, for messages, of terminals that are not literal keywords or operators.
    terminal_descriptions: ClassVar[dict[str, str]] = {"NAME": "a name", "NUMBER": "a number"}


def parse(builder: type[GrammarTransformer], span: Span, text: str | None = None) -> Any:
    """Parse `span` with the transformer class `builder`.

    `text` replaces the source text, and must have the same length.
    """
    text, token = span.source.text if text is None else text, _source.set(span.source)
    try:
        return _get_parser(builder).parse(TextSlice(text, span.start, span.end))
    except UnexpectedInput as error:
        raise _make_syntax_error(builder, error, span, text) from None
    finally:
        _source.reset(token)


def make_span(first: Any, last: Any = None) -> Span:
    """Return the span from the start of the token or node `first` to the end of `last`, or of `first`."""
    last = first if last is None else last
    start: Any = first.start_pos if type(first) is Token else first.span.start
    end: Any = last.end_pos if type(last) is Token else last.span.end
    return Span(_source.get(), start, end)


def check_depth[N: Condition | Formula](root: N, children: Callable[[N], Iterable[N]]) -> N:
    """Return `root`, or raise an error if its depth under `children` exceeds `MAX_NESTING_DEPTH`.

    The check is iterative, so it can precede any recursion.
    """
    level = [root]
    for _ in range(MAX_NESTING_DEPTH):
        if not (level := [child for node in level for child in children(node)]):
            return root
    raise _make_depth_error(root.span)


def get_subconditions(condition: Condition) -> tuple[Condition, ...]:
    """Return the direct operands of `condition`."""
    if isinstance(condition, Clause):
        return ()
    return (condition.operand,) if isinstance(condition, Not) else condition.operands


class ParenthesisedCondition(NamedTuple):
    """A `condition` in parentheses, which `span` includes."""

    condition: Condition
    span: Span


def strip_parentheses(node: Condition | ParenthesisedCondition) -> Condition:
    """Return the condition in `node`, without any enclosing parentheses."""
    return node.condition if isinstance(node, ParenthesisedCondition) else node


class ConditionBuilder(GrammarTransformer):
    """The callbacks for the condition rules that the FCL and FLL grammars share."""

    def disjunction(self, children: Children) -> Or:
        return Or(operands=tuple(map(strip_parentheses, children)), span=make_span(children[0], children[-1]))

    def conjunction(self, children: Children) -> And:
        return And(
            operands=tuple(map(strip_parentheses, children)), span=make_span(children[0], children[-1])
        )

    def negated(self, children: Children) -> Not:
        return Not(operand=strip_parentheses(children[1]), span=make_span(*children))

    def grouped(self, children: Children) -> ParenthesisedCondition:
        return ParenthesisedCondition(strip_parentheses(children[1]), make_span(children[0], children[-1]))

    def clause(self, children: Children) -> Clause:
        name, span = str(children[0]), make_span(children[0], children[-1])
        if len(children) == 1:
            message = f"`{name}` is used as a degree, which is not supported"
            raise make_error("unsupported", message, span, f"give it a term, and write `{name} IS term`")
        if len(children) > MAX_NESTING_DEPTH:
            raise _make_depth_error(span)
        modifiers = tuple(NOT if token.upper() == NOT else str(token) for token in children[1:-1])
        return Clause(variable=name, term=str(children[-1]), modifiers=modifiers, span=span)


@cache
def _get_parser(builder: type[GrammarTransformer]) -> Lark:
    grammar = (
        files("fuzzydsl_builtin.formats").joinpath(f"grammars/{builder.grammar}.lark").read_text("utf-8")
    )
    return Lark(grammar, parser="lalr", start=builder.start_rule, transformer=builder())


def _make_depth_error(span: Span) -> FuzzyDSLError:
    return make_error(
        "too-deep", f"this is nested more than {MAX_NESTING_DEPTH} levels deep", span, "simplify it"
    )


def _make_syntax_error(
    builder: type[GrammarTransformer], error: UnexpectedInput, span: Span, text: str
) -> FuzzyDSLError:
    descriptions = sorted({_describe_terminal(builder, name) for name in _get_expected_terminals(error)})
    expected = " or ".join(filter(None, [", ".join(descriptions[:-1]), *descriptions[-1:]]))
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        end = span.start + len(text[span.start : span.end].rstrip())
        last_character = Span(span.source, max(span.start, end - 1), end)
        return make_error("syntax", "unexpected end of input", last_character, f"expected {expected}")
    start = error.pos_in_stream or 0
    match = re.compile(r"\w+|\S|").match(text, start, span.end)
    token_span = Span(span.source, start, match.end() if match else start)
    return make_error("syntax", f"unexpected {quote_excerpt(token_span)}", token_span, f"expected {expected}")


def _get_expected_terminals(error: UnexpectedInput) -> set[str]:
    # Lark's `accepts` would run the callbacks on tokens that have no source location.
    return {name for name in error.interactive_parser.choices() if name.isupper()}


def _describe_terminal(builder: type[GrammarTransformer], terminal: str) -> str:
    if terminal == "$END":
        return "the end of input"
    if terminal in builder.terminal_descriptions:
        return builder.terminal_descriptions[terminal]
    pattern = _get_parser(builder).get_terminal(terminal).pattern
    return f"`{pattern.value if pattern.type == 'str' else terminal.lstrip('_')}`"
