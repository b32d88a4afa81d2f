"""Attach an imported file's comments to the adjacent statements and terms."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from fuzzydsl.plugin_api import RuleBase, Span, Statement, Variable

_COMMENT_DELIMITERS = re.compile(r"^\s*(?:[/(]\*+|[#%]+|//+|\*+(?![/)]))|\*[/)]$")


def attach_comments(statements: Sequence[Statement], comments: Sequence[Span]) -> RuleBase:
    """Return a rule base of `statements` with the `comments` attached.

    An end-of-line comment belongs to the node on its line, and any other to the next node.
    """
    terms = [term for statement in statements if isinstance(statement, Variable) for term in statement.terms]
    node_spans = sorted(
        {node.span for node in [*statements, *terms] if node.span}, key=lambda span: span.start
    )
    start_offsets = [span.start for span in node_spans]
    leading_comments: dict[int | None, list[str]] = {}
    inline_comments: dict[int, str] = {}
    for comment in sorted(comments, key=lambda span: span.start):
        lines, next_index = _convert_comment(comment), bisect_left(start_offsets, comment.start)
        previous_span = node_spans[next_index - 1] if next_index else None
        if (
            len(lines) == 1
            and previous_span
            and previous_span.line == comment.line
            and previous_span.start not in inline_comments
        ):
            inline_comments[previous_span.start] = lines[0]
        else:
            leading_comments.setdefault(
                start_offsets[next_index] if next_index < len(start_offsets) else None, []
            ).extend(lines)

    def attach_to_node(node: Any) -> Any:
        fields: dict[str, Any] = {}
        if node.span and (node.span.start in leading_comments or node.span.start in inline_comments):
            fields = {
                "comments": tuple(leading_comments.pop(node.span.start, ())),
                "inline_comment": inline_comments.pop(node.span.start, None),
            }
        if isinstance(node, Variable):
            fields["terms"] = tuple(map(attach_to_node, node.terms))
        return node.copy_with(**fields) if fields else node

    return RuleBase(
        statements=tuple(map(attach_to_node, statements)),
        trailing_comments=tuple(leading_comments.get(None, ())),
    )


def _convert_comment(comment: Span) -> list[str]:
    texts = (_COMMENT_DELIMITERS.sub("", line).strip() for line in comment.text.splitlines())
    return [f"# {text}" for text in texts if text]
