"""Build a rule base in code. Methods, imputers and forecasts all write their rules with this class."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import Protocol, Self

from fuzzydsl import defaults
from fuzzydsl.arrays import Array
from fuzzydsl.model.formulas import Formula, FunctionCall, NumberLiteral, VariableReference
from fuzzydsl.model.nodes import OperatorCall, SyntaxNode
from fuzzydsl.model.prediction_limits import DEFAULT_MARGIN, compute_prediction_limits
from fuzzydsl.model.rounding import round_range_outward
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.model.rules import Assignment, Clause, Conclusion, Condition, Rule, make_conjunction
from fuzzydsl.model.statements import BlockHeader, UseSetting, UseStatement
from fuzzydsl.model.terms import make_term_names
from fuzzydsl.model.transform import transform_nodes
from fuzzydsl.model.variables import Term, Variable
from fuzzydsl.names import make_unique_name, normalise_name


class _FactorProtocol(Protocol):
    @property
    def variable(self) -> Variable: ...
    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def range(self) -> tuple[float, float]: ...


class _LearningProblem(Protocol):
    """The part of `TrainingData` that the builder reads."""

    @property
    def target(self) -> Variable: ...
    @property
    def factors(self) -> Sequence[_FactorProtocol]: ...
    @property
    def reserved_names(self) -> Collection[str]: ...


class RuleBaseBuilder:
    """Collect variables, terms and rules under `operators`, such as `defuzzifier="weighted_average"`.

    A method passes its `TrainingData` as `problem`, which declares the target and the factors. A hint's
    condition can be used unchanged, because its terms keep their names. Without `problem` the rule base
    starts empty, and `declare_variable` adds its inputs and outputs.
    """

    def __init__(self, problem: _LearningProblem | None = None, **operators: str | OperatorCall) -> None:
        self._target_name = problem.target.name if problem else None
        self._factors = {factor.variable.name: factor for factor in problem.factors} if problem else {}
        self._reserved_names = set(map(normalise_name, problem.reserved_names if problem else ()))
        #: The statements before the first added rule or block. A string is a key of `_variables`.
        self._declarations: list[Statement | str] = []
        self._variables: dict[str, Variable] = {}
        #: Terms not yet copied into their variable. Copying for each term would take quadratic time.
        self._pending_terms: dict[str, dict[str, Term]] = {}
        self._body: list[Statement] = []
        self._group_comments: tuple[str, ...] | None = None
        if operators:
            self.set_operators(operators)
        if problem:
            self.declare_variable(problem.target)

    @classmethod
    def from_statements(cls, statements: Iterable[Statement]) -> Self:
        """Return a builder that extends `statements`."""
        builder = cls()
        for statement in statements:
            if isinstance(statement, Variable):
                builder.declare_variable(statement)
            else:
                builder._declarations.append(statement)
            if isinstance(statement, BlockHeader):
                builder.reserve_names([statement.name])
        return builder

    @property
    def statements(self) -> list[Statement]:
        """The declarations, followed by the blocks and rules."""
        declarations = (self.get_variable(s) if isinstance(s, str) else s for s in self._declarations)
        return [*declarations, *self._body]

    def build(self) -> RuleBase:
        """Return `statements` as a rule base."""
        return RuleBase.model_construct(statements=tuple(self.statements))

    def reserve_names(self, names: Iterable[str]) -> None:
        """Exclude `names`, in any letter case, from the results of `allocate_name`."""
        self._reserved_names.update(map(normalise_name, names))

    def allocate_name(self, name: str) -> str:
        """Reserve and return `name`, with a number appended if it is reserved already."""
        if normalise_name(name) in self._reserved_names:
            name = make_unique_name(name, self._reserved_names)
        self.reserve_names([name])
        return name

    def declare_variable(
        self, variable: Variable, *, before: str | None = None, after: str | None = None, comment: str = ""
    ) -> str:
        """Declare `variable` under `comment`, and return its name.

        It is the last declaration, unless `before` or `after` names an adjacent variable.
        """
        index = len(self._declarations)
        if adjacent_name := before or after:
            index = self._declarations.index(adjacent_name) + (before is None)
        self._declarations.insert(index, variable.name)
        self._variables[variable.name] = (
            variable.copy_with(comments=format_comment_lines(comment)) if comment else variable
        )
        self.reserve_names([variable.name])
        return variable.name

    def get_variable(self, name: str) -> Variable:
        """Return the current declaration of the variable or factor `name`."""
        variable = self._variables.get(name) or self._factors[name].variable
        if terms := self._pending_terms.pop(name, None):
            variable = self._variables[name] = variable.copy_with(terms=(*variable.terms, *terms.values()))
        return variable

    def update_variable(self, name: str, **fields: object) -> None:
        """Set `fields` of the variable `name`: `terms=()` drops hint terms, `transform="log"` sets `AS`."""
        if name not in self._variables:
            self.declare_variable(self.get_variable(name))
        self._variables[name] = self.get_variable(name).copy_with(**fields)

    def declare_private_variable(
        self, base_name: str, value_range: tuple[float, float] | None = None, comment: str = ""
    ) -> str:
        """Declare a `LET` variable with `value_range` under `comment`, and return its unique name.

        The name is `base_name`, prefixed with the target's name if there is a `problem`.
        """
        name = self.allocate_name(f"{self._target_name}_{base_name}" if self._target_name else base_name)
        return self.declare_variable(Variable(role="let", name=name, range=value_range), comment=comment)

    def declare_formula(self, name: str, formula: Formula) -> str:
        """Declare `LET name = formula`, and return `name`, numbered if it was reserved."""
        return self.declare_variable(Variable(role="let", name=self.allocate_name(name), formula=formula))

    def clip_target(self, values: Array, margin: float = DEFAULT_MARGIN) -> None:
        """Make the target `CLIPPED`, about `margin` times the span of its `values` beyond their extremes.

        The limits exclude impossible predictions, such as negative ones if none of `values` is negative.
        """
        if self._target_name is None:
            raise TypeError("a builder without `problem` has no target to clip")
        is_logarithm = self.get_variable(self._target_name).transform == "log"
        limits = compute_prediction_limits(values, margin, is_logarithm)
        self.update_variable(self._target_name, range=limits, is_clipped=True)

    def add_clipped_variable(self, name: str, margin: float = 0.1) -> str:
        """Declare a copy of the factor `name`, clipped `margin` times its range beyond each end.

        Return the copy's name. A linear conclusion in the factor itself would be unbounded.
        """
        low, high = self._factors[name].range
        bounds = round_range_outward(low - margin * (high - low), high + margin * (high - low))
        return self.declare_formula(f"{name}_held", self.clip_formula(VariableReference(name=name), *bounds))

    @staticmethod
    def clip_formula(formula: Formula, low: float, high: float) -> Formula:
        """Return `min(max(formula, low), high)`."""
        bounded_below = FunctionCall(
            function=defaults.MAX_FUNCTION, operands=(formula, NumberLiteral(value=low))
        )
        return FunctionCall(
            function=defaults.MIN_FUNCTION, operands=(bounded_below, NumberLiteral(value=high))
        )

    def rename_variables(self, new_names: Mapping[str, str], *, in_formulas: bool = True) -> None:
        """Rename the variables that are keys of `new_names`, and the blocks and scopes named after them.

        Unless `in_formulas`, formulas keep the old names, for which the caller declares other variables.
        """
        name_fields = {
            Variable: "name",
            BlockHeader: "name",
            UseStatement: "scope",
            VariableReference: "name",
        }

        def rename_node(node: SyntaxNode) -> SyntaxNode:
            field = name_fields.get(type(node), "variable")
            new_name = new_names.get(getattr(node, field))
            return node if new_name is None else node.copy_with(**{field: new_name})

        base = transform_nodes(
            self.build(), Variable | BlockHeader | UseStatement | Clause | Assignment, rename_node
        )
        if in_formulas:
            base = transform_nodes(base, VariableReference, rename_node)
        declarations = base.statements[: len(self._declarations)]
        self._body = list(base.statements[len(declarations) :])
        self._variables = {variable.name: variable for variable in base.variables}
        self._declarations = [s.name if isinstance(s, Variable) else s for s in declarations]
        self.reserve_names(new_names.values())

    def add_term(self, variable_name: str, term_name: str, shape: OperatorCall) -> Clause:
        """Add the term `term_name = shape` to the declared `variable_name`, and return its clause."""
        self._pending_terms.setdefault(variable_name, {})[term_name] = Term(name=term_name, shape=shape)
        return Clause(variable=variable_name, term=term_name)

    def terms(self, name: str, shapes: Sequence[OperatorCall], names: Sequence[str] = ()) -> list[Clause]:
        """Add a partition of `shapes` to the variable `name`, and return a clause for each shape.

        Without `names`, the shapes must ascend, and are named from low to high. If other shapes have these
        names already, the partition is numbered: `low_2`. `fit` corrects such names by the terms' positions.
        """
        variable = self.get_variable(name)
        known_shapes = {term.name: term.shape for term in variable.terms}
        term_names = base_names = names or make_term_names(len(shapes))
        suffixes = count(2)
        while any(known_shapes.get(n, shape) != shape for n, shape in zip(term_names, shapes, strict=True)):
            suffix = next(suffixes)
            term_names = [f"{base_name}_{suffix}" for base_name in base_names]
        new_terms = (
            Term(name=term_name, shape=shape)
            for term_name, shape in zip(term_names, shapes, strict=True)
            if term_name not in known_shapes
        )
        self.update_variable(name, terms=(*variable.terms, *new_terms))
        return [Clause(variable=name, term=term_name) for term_name in term_names]

    def labels(self, name: str) -> list[Clause]:
        """Return a clause for each label of the qualitative factor `name`, in the order of their codes."""
        return [Clause(variable=name, term=label) for label in self._factors[name].labels]

    def set_operators(
        self, operators: Mapping[str, str | OperatorCall], scope: str | None = None, comment: str = ""
    ) -> None:
        """Add `USE operators FOR scope` under `comment`. `operators` maps a kind to an operator."""
        settings = tuple(
            UseSetting(kind=kind, call=OperatorCall(name=operator) if isinstance(operator, str) else operator)
            for kind, operator in operators.items()
        )
        use_statement = UseStatement(settings=settings, scope=scope, comments=format_comment_lines(comment))
        (self._body if self._body else self._declarations).append(use_statement)

    def start_block(self, name: str) -> None:
        """Add `BLOCK name`, which contains the rules that follow."""
        self._body.append(BlockHeader(name=name))

    def start_rule_group(self, comment: str = "") -> None:
        """Insert a blank line and `comment` before the next rule."""
        self._group_comments = format_comment_lines(comment)

    def rule(
        self,
        conditions: Iterable[Condition],
        *conclusions: float | Formula | Conclusion,
        weight: float = 1.0,
        inline_comment: str | None = None,
    ) -> None:
        """Add `IF conditions THEN conclusions` with `weight` and the end-of-line `inline_comment`.

        The conditions are joined by AND; none gives `ALWAYS`. A number or formula is a value of the target.
        """
        comments, self._group_comments = self._group_comments, None
        self._body.append(
            Rule(
                condition=make_conjunction(*conditions),
                conclusions=tuple(map(self._make_conclusion, conclusions)),
                weight=weight,
                comments=comments or (),
                blank_line_before=comments is not None,
                inline_comment=inline_comment and f"# {inline_comment}",
            )
        )

    def add_contribution(self, conditions: Iterable[Condition], value: float | Formula) -> None:
        """Add `IF conditions THEN target += value`, or `-=` its magnitude if `value` is a negative number."""
        is_negative = isinstance(value, int | float) and value < 0
        conclusion = self._make_conclusion(abs(value) if isinstance(value, int | float) else value)
        self.rule(conditions, conclusion.copy_with(operator="-=" if is_negative else "+="))

    def _make_conclusion(self, value: float | Formula | Conclusion) -> Conclusion:
        if isinstance(value, Clause | Assignment):
            return value
        if self._target_name is None:
            raise TypeError("a builder without `problem` has no target: pass an `Assignment` or a `Clause`")
        formula = NumberLiteral(value=value) if isinstance(value, int | float) else value
        return Assignment(variable=self._target_name, formula=formula)


def format_comment_lines(text: str) -> tuple[str, ...]:
    """Return the lines of `text` as comments."""
    return tuple(f"# {line}" for line in text.splitlines())
