"""The root node of a rule file's syntax tree."""

from fuzzydsl.model.nodes import OperatorCall, SyntaxNode
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.statements import AboutStatement, BlockHeader, ExpectStatement, SystemHeader, UseStatement
from fuzzydsl.model.variables import Variable

type Statement = (
    SystemHeader | UseStatement | Variable | BlockHeader | Rule | ExpectStatement | AboutStatement
)


class RuleBase(SyntaxNode):
    """The `statements` of a rule file, in source order, and its `trailing_comments`."""

    statements: tuple[Statement, ...] = ()
    #: The comment lines after the last statement.
    trailing_comments: tuple[str, ...] = ()

    @property
    def header(self) -> SystemHeader | None:
        return next((statement for statement in self.statements if isinstance(statement, SystemHeader)), None)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(statement for statement in self.statements if isinstance(statement, Variable))

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(statement for statement in self.statements if isinstance(statement, Rule))

    @property
    def uses(self) -> tuple[UseStatement, ...]:
        return tuple(statement for statement in self.statements if isinstance(statement, UseStatement))

    @property
    def expectations(self) -> tuple[ExpectStatement, ...]:
        return tuple(statement for statement in self.statements if isinstance(statement, ExpectStatement))

    @property
    def about(self) -> dict[str, float | str]:
        about_statements = [
            statement for statement in self.statements if isinstance(statement, AboutStatement)
        ]
        return {entry.name: entry.value for about in about_statements for entry in about.entries}

    @property
    def rule_blocks(self) -> tuple[str | None, ...]:
        """The block name of each rule, which is None before the first `BLOCK`."""
        block, names = None, []
        for statement in self.statements:
            if isinstance(statement, BlockHeader):
                block = statement.name
            elif isinstance(statement, Rule):
                names.append(block)
        return tuple(names)

    def get_shapes(self) -> dict[str, list[OperatorCall]]:
        """Return the term shapes of each variable that has some, for `ProgressEvent.compute_terms`."""
        return {v.name: shapes for v in self.variables if (shapes := [t.shape for t in v.terms if t.shape])}
