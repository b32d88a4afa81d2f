"""The printer of the rule language. Its output parses to an equal model, with every comment preserved."""

import re
from collections.abc import Iterator, Sequence
from itertools import batched

from fuzzydsl.language.lexical import (
    TRANSFORMS,
    format_label_token,
    format_name_token,
    format_number_token,
    format_option,
    quote,
)
from fuzzydsl.language.multiword_terms import quote_ambiguous_terms
from fuzzydsl.model.formulas import (
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
)
from fuzzydsl.model.nodes import CommentedNode, OperatorCall
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.model.rules import (
    NOT,
    And,
    Assignment,
    Clause,
    Conclusion,
    Condition,
    Modifiers,
    Not,
    Or,
    Rule,
    get_modifier_name,
)
from fuzzydsl.model.statements import (
    AboutStatement,
    BlockHeader,
    ExpectStatement,
    NamedValue,
    OutputAssertion,
    SystemHeader,
    UseStatement,
)
from fuzzydsl.model.variables import Term, Variable

LINE_WIDTH = 110

# An operand needs parentheses unless its precedence is higher than its parent's.
_ARITHMETIC_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "sign": 3, "^": 4, "atom": 5}
_LOGICAL_PRECEDENCE = {Or: 1, And: 2, Not: 3, Clause: 4}


def print_rule_base(base: RuleBase) -> str:
    """Return the text of `base`, wrapped at `LINE_WIDTH`."""
    lines: list[str] = []
    previous: Statement | None = None
    for statement in quote_ambiguous_terms(base).statements:
        if previous is not None and _needs_blank_line(previous, statement):
            lines.append("")
        lines += _add_comments(statement, _format_statement(statement))
        if isinstance(statement, Variable):
            lines += _format_terms(statement.terms[statement.even_term_count :])
        previous = statement
    lines += _format_comments(base.trailing_comments)
    return "".join(line + "\n" for line in lines)


def print_rule(rule: Rule) -> str:
    """Return `rule` on one line, without its label and comments."""
    return " ".join(_split_rule(rule))


def print_condition(condition: Condition, parent_precedence: int = 0) -> str:
    """Return the text of `condition`. An AND or OR is parenthesised if `parent_precedence` is nonzero."""
    if isinstance(condition, Clause):
        return _format_clause(condition)
    if term_list := _format_term_list(condition):
        return term_list
    if isinstance(condition, Not):
        return f"NOT ({print_condition(condition.operand)})"
    precedence, keyword = (
        _LOGICAL_PRECEDENCE[type(condition)],
        " AND " if isinstance(condition, And) else " OR ",
    )
    # An AND inside an OR needs no parentheses, but they make the precedence explicit.
    text = keyword.join(print_condition(operand, precedence) for operand in condition.operands)
    return f"({text})" if parent_precedence else text


def print_conclusion(conclusion: Conclusion) -> str:
    """Return the text of `conclusion`."""
    if isinstance(conclusion, Assignment):
        return " ".join(_split_assignment(conclusion))
    return _format_clause(conclusion)


def print_formula(formula: Formula, parent_precedence: int = 0) -> str:
    """Return the text of `formula`, parenthesised unless its precedence exceeds `parent_precedence`."""
    match formula:
        case NumberLiteral():
            text = format_number_token(formula.value)
            precedence = _ARITHMETIC_PRECEDENCE["sign" if text.startswith("-") else "atom"]
        case VariableReference():
            return format_name_token(formula.name)
        case FunctionCall(is_curve=True):
            return " ".join(_split_curve(formula))
        case FunctionCall():
            return f"{format_name_token(formula.function)}({', '.join(map(print_formula, formula.operands))})"
        case UnaryMinus():
            precedence = _ARITHMETIC_PRECEDENCE["sign"]
            text = "-" + print_formula(formula.operand, precedence)
        case ArithmeticExpression(operators=("^",)):
            precedence = _ARITHMETIC_PRECEDENCE["^"]
            base, exponent = formula.operands
            text = f"{print_formula(base, precedence)}^{print_formula(exponent, _ARITHMETIC_PRECEDENCE['*'])}"
        case ArithmeticExpression():
            precedence = _ARITHMETIC_PRECEDENCE[formula.operators[0]]
            text = " ".join(_split_arithmetic(formula))
    return text if precedence > parent_precedence else f"({text})"


def print_operator_call(call: OperatorCall) -> str:
    """Return `call` as a rule file writes it, such as `hamacher(gamma = 2)`."""
    return format_name_token(call.name) + _format_arguments(call)


def format_modifiers(modifiers: Modifiers) -> list[str]:
    """Return the text of each of a clause's `modifiers`."""
    return [
        NOT
        if modifier == NOT
        else format_name_token(get_modifier_name(modifier), quote_soft_keywords=index > 0)
        + ("" if isinstance(modifier, str) else _format_arguments(modifier))
        for index, modifier in enumerate(modifiers)
    ]


def _format_arguments(call: OperatorCall) -> str:
    values = list(map(format_number_token, call.parameters))
    for i, keyword in enumerate(call.keywords, len(values) - len(call.keywords)):
        values[i] = f"{format_name_token(keyword)} = {values[i]}"
    values += [f"{format_name_token(name)} = {format_option(value)}" for name, value in call.options]
    return f"({', '.join(values)})" if values else ""


def print_assertion(assertion: OutputAssertion) -> str:
    """Return the text of the `EXPECT` statement's `assertion`."""
    value = (
        format_label_token(str(assertion.value))
        if assertion.comparison == "IS"
        else _format_value(assertion.value)
    )
    tolerance = "" if assertion.tolerance is None else f" +- {format_number_token(assertion.tolerance)}"
    return f"{format_name_token(assertion.variable)} {assertion.comparison} {value}{tolerance}"


def _needs_blank_line(previous: Statement, statement: Statement) -> bool:
    if statement.blank_line_before or (
        isinstance(previous, Variable) and len(previous.terms) > previous.even_term_count
    ):
        return True
    return type(previous) is not type(statement) and not isinstance(previous, BlockHeader)


def _add_comments(node: CommentedNode, lines: list[str], indent: str = "") -> list[str]:
    if node.inline_comment:
        lines[-1] += "  " + " ".join(_format_comments([node.inline_comment]))
    return [line and indent + line for line in [*_format_comments(node.comments), *lines]]


def _format_comments(comments: Sequence[str]) -> Iterator[str]:
    """Yield the lines of `comments`, each with a `#`, since a quoted name may contain a line break."""
    for comment in comments:
        for line in re.split(r"[\r\n]+", comment):
            yield line if line.startswith("#") or not line else f"# {line}"


def _format_statement(statement: Statement) -> list[str]:
    match statement:
        case Rule():
            label = [] if statement.label is None else [f"RULE {format_label_token(statement.label)}:"]
            return label + _format_rule(statement)
        case Variable():
            return _wrap_fragments(list(_split_declaration(statement)))
        case SystemHeader():
            description = "" if statement.description is None else f" {quote(statement.description)}"
            return [f"SYSTEM {format_label_token(statement.name)}{description}"]
        case BlockHeader():
            return [f"BLOCK {format_label_token(statement.name)}"]
        case UseStatement():
            settings = _add_commas(
                [f"{format_name_token(s.kind)} = {print_operator_call(s.call)}" for s in statement.settings]
            )
            scope = [] if statement.scope is None else [f"FOR {format_label_token(statement.scope)}"]
            return _wrap_fragments(["USE", *settings, *scope])
        case ExpectStatement():
            inputs, assertions = (
                list(map(_format_named_value, statement.inputs)),
                list(map(print_assertion, statement.assertions)),
            )
            return _wrap_fragments(["EXPECT", *_add_commas(inputs), "GIVES", *_add_commas(assertions)])
        case AboutStatement():
            return _wrap_fragments(["ABOUT", *_add_commas(list(map(_format_named_value, statement.entries)))])


def _format_rule(rule: Rule) -> list[str]:
    fragments = _split_rule(rule)
    if len(line := " ".join(fragments)) <= LINE_WIDTH:
        return [line]
    then_index = next((i for i, fragment in enumerate(fragments) if fragment.startswith("THEN ")), 0)
    return _wrap_fragments(fragments[:then_index]) + _wrap_fragments(fragments[then_index:])


def _split_rule(rule: Rule) -> list[str]:
    """Return the text of `rule` as fragments between which a line may break."""
    fragments, condition = [], rule.condition
    if isinstance(condition, And | Or) and not _format_term_list(condition):
        keyword = "AND" if isinstance(condition, And) else "OR"
        fragments = [
            f"{keyword if i else 'IF'} {print_condition(operand, 1)}"
            for i, operand in enumerate(condition.operands)
        ]
    elif condition is not None:
        fragments = [f"IF {print_condition(condition)}"]
    for i, conclusion in enumerate(rule.conclusions):
        keyword = "AND" if i else "THEN" if condition else "ALWAYS"
        if isinstance(conclusion, Assignment):
            first, *rest = _split_assignment(conclusion)
            fragments += [f"{keyword} {first}", *rest]
        else:
            fragments.append(f"{keyword} {_format_clause(conclusion)}")
    return fragments if rule.weight == 1 else [*fragments, f"WITH {format_number_token(rule.weight)}"]


def _format_clause(clause: Clause) -> str:
    text = f"{format_name_token(clause.variable)} IS "
    if clause.modifiers:
        text += " ".join(format_modifiers(clause.modifiers)) + " "
    if clause.is_quoted and clause.modifiers:
        text += quote(clause.term)
    else:
        text += format_label_token(clause.term, quote_soft_keywords=bool(clause.modifiers))
    if clause.points is not None:
        text += f" POINTS {format_number_token(clause.points)}"
    return text if clause.relaxed is None else f"{text} RELAXED {format_number_token(clause.relaxed)}"


def _format_term_list(condition: Not | And | Or) -> str | None:
    """Return `x IS ONE OF a, b` or its negation if `condition` is written so and still has that form."""
    negation, inner = ("NOT ", condition.operand) if isinstance(condition, Not) else ("", condition)
    if not isinstance(inner, Or) or not inner.is_term_list:
        return None
    clauses = [c for c in inner.operands if isinstance(c, Clause) and not c.modifiers]
    if len(clauses) < len(inner.operands) or len({clause.variable for clause in clauses}) != 1:
        return None
    terms = ", ".join(format_label_token(clause.term, quote_soft_keywords=True) for clause in clauses)
    return f"{format_name_token(clauses[0].variable)} IS {negation}ONE OF {terms}"


def _split_assignment(assignment: Assignment) -> list[str]:
    return _split_formula(
        f"{format_name_token(assignment.variable)} {assignment.operator}", assignment.formula
    )


def _split_curve(curve: FunctionCall) -> list[str]:
    argument, *numbers = map(print_formula, curve.operands)
    points = [f"{position}: {value}" for position, value in batched(numbers, 2, strict=True)]
    return _add_commas([f"{curve.function}({argument}", *points[:-1], f"{points[-1]})"])


def _split_formula(prefix: str, formula: Formula) -> list[str]:
    if isinstance(formula, ArithmeticExpression) and formula.operators[0] in "+-":
        first, *rest = _split_arithmetic(formula)
    elif isinstance(formula, FunctionCall) and formula.is_curve:
        first, *rest = _split_curve(formula)
    else:
        first, rest = print_formula(formula), []
    return [f"{prefix} {first}", *rest]


def _split_arithmetic(formula: ArithmeticExpression) -> list[str]:
    first, *rest = (
        print_formula(operand, _ARITHMETIC_PRECEDENCE[formula.operators[0]]) for operand in formula.operands
    )
    return [
        first,
        *(f"{operator} {operand}" for operator, operand in zip(formula.operators, rest, strict=True)),
    ]


def _split_declaration(variable: Variable) -> Iterator[str]:
    range_text = " [{}, {}]".format(*map(format_number_token, variable.range)) if variable.range else ""
    yield f"{variable.role.upper()} {format_name_token(variable.name)}{range_text}"
    if variable.formula:
        yield from _split_formula("=", variable.formula)
    if variable.unit is not None:
        yield f"UNIT {quote(variable.unit)}"
    if variable.transform:
        yield f"AS {variable.transform}"
    if variable.is_clipped:
        yield "CLIPPED"
    if variable.labels:
        yield from ["ONE OF", *_add_commas(list(map(format_label_token, variable.labels)))]
    if variable.sentinels:
        yield from ["MISSING", *_add_commas(list(map(format_number_token, variable.sentinels)))]
    if variable.holds_previous or variable.default is not None:
        default_text = "" if variable.default is None else f" {_format_value(variable.default)}"
        yield f"DEFAULT{' PREVIOUS' * variable.holds_previous}{default_text}"
    if variable.even_term_count:
        yield from [
            "TERMS",
            *_add_commas(
                [format_label_token(term.name) for term in variable.terms[: variable.even_term_count]]
            ),
        ]
        if shape := variable.even_shape:
            shape_text = (
                quote(shape) if TRANSFORMS.find(shape) else format_name_token(shape, quote_soft_keywords=True)
            )
            yield f"AS {shape_text}"


def _format_terms(terms: Sequence[Term]) -> Iterator[str]:
    names = [format_name_token(term.name) for term in terms]
    width = max(map(len, names), default=0)
    for name, term in zip(names, terms, strict=True):
        assert term.shape or term.formula
        definition = (
            f"formula({print_formula(term.formula)})" if term.formula else print_operator_call(term.shape)  # type: ignore[arg-type]
        )
        if term.height != 1:
            definition += f" HEIGHT {format_number_token(term.height)}"
        yield from [""] * term.blank_line_before + _add_comments(
            term, [f"{name:{width}} = {definition}"], "  "
        )


def _format_named_value(entry: NamedValue) -> str:
    return f"{format_name_token(entry.name)} = {_format_value(entry.value)}"


def _format_value(value: float | str) -> str:
    return (
        format_name_token(value, quote_soft_keywords=True)
        if isinstance(value, str)
        else format_number_token(value)
    )


def _add_commas(items: list[str]) -> list[str]:
    return [f"{item}," for item in items[:-1]] + items[-1:]


def _wrap_fragments(fragments: Sequence[str]) -> list[str]:
    lines = list(fragments[:1])
    for i, fragment in enumerate(fragments[1:]):
        if len(lines[-1]) + 1 + len(fragment) > LINE_WIDTH and (i or " " in lines[0]):
            lines.append("  " + fragment)
        else:
            lines[-1] += " " + fragment
    return lines
