"""The base classes of the syntax tree, and the operator call node."""

import re
from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from fuzzydsl.diagnostics import Span

#: The fields that equality and hashing ignore.
LAYOUT_FIELDS = frozenset({"span", "blank_line_before", "is_quoted", "is_term_list"})


class SyntaxNode(BaseModel):
    """An immutable node of a rule base. Comparisons ignore its source location."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    span: Any = Field(default=None, exclude=True, repr=False)  # A Span, which pydantic must not copy.

    def copy_with(self, **changes: Any) -> Self:
        """Return a copy with the fields in `changes` replaced, without validation."""
        return self.model_copy(update=changes)

    def find_token_span(self, token: str, *, last: bool = False) -> Span | None:
        """Return the span of the first, or the `last`, occurrence of `token` in this node's source.

        The result is the node's span if `token` does not occur, and None if the node has no source.
        """
        span: Span | None = self.span
        if span is None:
            return None
        pattern = re.escape(token)
        matches = list(re.finditer(rf'"{pattern}"|(?<![\w.]){pattern}(?![\w.])', span.text, re.IGNORECASE))
        if not matches:
            return span
        start, end = matches[-1 if last else 0].span()
        return Span(span.source, span.start + start, span.start + end)

    def _get_semantic_fields(self) -> tuple[Any, ...]:
        return tuple(value for name, value in self.__dict__.items() if name not in LAYOUT_FIELDS)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, SyntaxNode)
            and type(other) is type(self)
            and self._get_semantic_fields() == other._get_semantic_fields()
        )

    def __hash__(self) -> int:
        return hash(self._get_semantic_fields())


class CommentedNode(SyntaxNode):
    """A node that starts a line. Comments are stored verbatim, including the `#`."""

    #: The comment lines above it; "" is a blank line among or after them.
    comments: tuple[str, ...] = ()
    #: The comment at the end of its line.
    inline_comment: str | None = None
    #: Whether a blank line precedes it.
    blank_line_before: bool = Field(default=False, repr=False)


class OperatorCall(SyntaxNode):
    """The operator `name` with its `parameters`, the last of which are named by `keywords`, and `options`."""

    name: str
    parameters: tuple[float, ...] = ()
    keywords: tuple[str, ...] = ()
    #: The named parameters that are not floats: integers, words, booleans and None.
    options: tuple[tuple[str, bool | int | float | str | None], ...] = ()


def are_identical(new_nodes: Sequence[SyntaxNode | None], old_nodes: Sequence[SyntaxNode]) -> bool:
    """Return whether each of `new_nodes` is the same object as its counterpart in `old_nodes`."""
    return all(new is old for new, old in zip(new_nodes, old_nodes, strict=True))
