"""The statements other than variables and rules."""

from typing import Literal

from fuzzydsl.model.nodes import CommentedNode, OperatorCall, SyntaxNode


class SystemHeader(CommentedNode):
    """`SYSTEM name "description"`."""

    name: str
    description: str | None = None


class UseSetting(SyntaxNode):
    """`kind = call`, within a `UseStatement`."""

    kind: str
    call: OperatorCall


class UseStatement(CommentedNode):
    """`USE settings FOR scope`. Without a `scope`, the settings apply everywhere."""

    settings: tuple[UseSetting, ...]
    scope: str | None = None


class BlockHeader(CommentedNode):
    """`BLOCK name`: the block contains the rules up to the next `BLOCK`."""

    name: str


class NamedValue(SyntaxNode):
    """`name = value`."""

    name: str
    value: float | str


class OutputAssertion(SyntaxNode):
    """`variable < value`, `variable = value +- tolerance`, or `variable IS value`."""

    variable: str
    comparison: Literal["<", "<=", ">", ">=", "=", "IS"]
    value: float | str
    tolerance: float | None = None


class ExpectStatement(CommentedNode):
    """`EXPECT inputs GIVES assertions`."""

    inputs: tuple[NamedValue, ...]
    assertions: tuple[OutputAssertion, ...]


class AboutStatement(CommentedNode):
    """`ABOUT entries`: metadata of the rule base."""

    entries: tuple[NamedValue, ...]
