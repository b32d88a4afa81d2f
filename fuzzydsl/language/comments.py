"""Attach each comment and blank line to its statement or term."""

import re
from bisect import bisect_right
from collections import defaultdict
from typing import Any

from fuzzydsl.language.lexical import STRING_PATTERN
from fuzzydsl.model.nodes import CommentedNode
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.model.variables import Variable

# Strings are matched only to skip them, since they may contain a `#`.
_COMMENT_PATTERN = re.compile(
    rf"{STRING_PATTERN}|(?P<lines>(?:^[^\S\n]*(?:#.*)?(?:\n|\Z))+)[^\S\n]*|(?P<inline_comment>#.*)",
    re.MULTILINE,
)


def attach_comments(statements: list[Statement], text: str) -> RuleBase:
    """Return a rule base of `statements`, with the comments and blank lines of their source `text`.

    Comments inside a statement move above it, so none is lost when it is printed on one line.
    """
    nodes = [
        *statements,
        *(t for s in statements if isinstance(s, Variable) for t in s.terms[s.even_term_count :]),
    ]
    start_offsets = sorted(commented_node.span.start for commented_node in nodes)
    fields: dict[int, dict[str, Any]] = defaultdict(lambda: {"comments": ()})
    trailing_comments: tuple[str, ...] = ()
    for match in _COMMENT_PATTERN.finditer(text):
        if not (match["lines"] or match["inline_comment"]):
            continue
        node_offset = start_offsets[bisect_right(start_offsets, match.end()) - 1] if start_offsets else -1
        if match["inline_comment"]:
            _append_leading_comments(fields[node_offset], ())
            fields[node_offset]["inline_comment"] = match["inline_comment"].rstrip()
            continue
        lines = _normalise_comment_lines(match["lines"])
        if match.end() == len(text):
            trailing_comments = lines[:-1] if lines[-1] == "" else lines
        elif match.end() == node_offset:
            has_blank_line = lines[0] == ""
            fields[node_offset] |= {"blank_line_before": has_blank_line, "comments": lines[has_blank_line:]}
        elif any(lines):
            _append_leading_comments(fields[node_offset], tuple(filter(None, lines)))

    def attach_to_node[C: CommentedNode](node: C) -> C:
        changes = fields.get(node.span.start, {})
        if isinstance(node, Variable) and any(term.span.start in fields for term in node.terms):
            changes = changes | {"terms": tuple(map(attach_to_node, node.terms))}
        return node.copy_with(**changes) if changes else node

    return RuleBase(statements=tuple(map(attach_to_node, statements)), trailing_comments=trailing_comments)


def _append_leading_comments(fields: dict[str, Any], lines: tuple[str, ...]) -> None:
    """Append any pending inline comment, and then `lines`, to the comments in `fields`."""
    fields["comments"] += (fields.pop("inline_comment"), *lines) if "inline_comment" in fields else lines


def _normalise_comment_lines(block: str) -> tuple[str, ...]:
    """Return the stripped lines of `block`, with consecutive blank lines collapsed."""
    lines = [line.strip() for line in block.removesuffix("\n").split("\n")]
    return tuple(line for i, line in enumerate(lines) if line or i == 0 or lines[i - 1])
