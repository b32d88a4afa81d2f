"""The FCL dialects: that of fuzzylite, and that of IEC 61131-7 and jFuzzyLogic."""

import math
from collections.abc import Iterator

import numpy as np

from fuzzydsl.plugin_api import NOT, Clause, Term, TermShape, Variable
from fuzzydsl_builtin.formats import name_tables
from fuzzydsl_builtin.formats.writing import shapes
from fuzzydsl_builtin.formats.writing.conditions import iter_norm_kinds, print_condition
from fuzzydsl_builtin.formats.writing.context import (
    ExportContext,
    ExportRule,
    get_modifier_names,
    list_references,
)
from fuzzydsl_builtin.formats.writing.formulas import print_formula
from fuzzydsl_builtin.formats.writing.fuzzylite import FuzzyliteWriter
from fuzzydsl_builtin.formats.writing.names import ExportedNames

FormattedBlock = tuple[str | None, dict[str, str], list[str]]
_OPERATOR_KEYWORDS = {"tnorm": "AND", "snorm": "OR", "implication": "ACT"}


class FuzzyliteDialect(FuzzyliteWriter):
    """The `FclDialect` that writes `export` for fuzzylite."""

    heading = "// FCL in the dialect of fuzzylite."

    def __init__(self, export: ExportContext) -> None:
        super().__init__(export)
        export.report_unclamped_inputs(export.inputs)
        message = "this is the dialect of fuzzylite, which jFuzzyLogic and controllers do not read"
        export.report.note("dialect", message, help="for those, convert with `--to iec`")

    def format_declaration(self, variable: Variable) -> str:
        return "REAL;"

    def format_term_definition(self, owner: Variable, term: Term) -> str:
        keyword, parameters = self.format_term(owner, term)
        if keyword == "Discrete" and term.shape and (corners := shapes.to_polyline(term.shape)):
            return shapes.format_points([(x, degree * term.height) for x, degree in corners])
        return parameters if keyword == "Constant" else f"{keyword} {parameters}"

    def format_settings(self, variable: Variable) -> Iterator[str]:
        if variable.is_concluded:
            yield f"METHOD : {self.translate_defuzzifier(variable, name_tables.FUZZYLITE_FCL_METHODS)};"
            if aggregation := self.translate_aggregation(variable, name_tables.FUZZYLITE_FCL_SNORMS):
                yield f"ACCU : {aggregation};"
            default = math.nan if variable.default is None else float(variable.default)
            yield f"DEFAULT := {shapes.format_numbers([default])}{' | NC' * variable.holds_previous};"
        if variable.range:
            yield f"{_format_range(variable.range)};"

    def format_rule_blocks(self) -> Iterator[FormattedBlock]:
        for block, rules in self.group_rules():
            keywords = self.translate_operators(
                block, rules, name_tables.FUZZYLITE_FCL_TNORMS, name_tables.FUZZYLITE_FCL_SNORMS
            )
            yield (
                block,
                {_OPERATOR_KEYWORDS[kind]: keyword for kind, keyword in keywords.items()},
                self.export.map_rules(self.format_rule, rules),
            )


class StandardDialect:
    """The `FclDialect` that writes `export` for IEC 61131-7 and jFuzzyLogic."""

    heading = "(* FCL of IEC 61131-7. *)"

    def __init__(self, export: ExportContext) -> None:
        self.export, self.structure, self.names = export, export.structure, ExportedNames(export)
        export.reject_chaining()
        export.report_unclamped_inputs(
            v for v in export.inputs if not all(t.shape and shapes.to_polyline(t.shape) for t in v.terms)
        )

    def format_declaration(self, variable: Variable) -> str:
        if variable.holds_previous and variable.default is not None:
            return f"REAL := {shapes.format_numbers([float(variable.default)])};"
        return (
            f"REAL; (* {_format_range(variable.range)} *)"
            if variable.range and not variable.is_concluded
            else "REAL;"
        )

    def format_term_definition(self, owner: Variable, term: Term) -> str:
        if term.shape and term.shape.name == "singleton":
            return shapes.format_numbers(term.shape.parameters)
        if term.shape and (corners := shapes.to_polyline(term.shape)):
            return shapes.format_points(self._clip_points_to_range(owner, term, corners))
        self.export.report.note(
            "dialect", "the standard has no curves or formulas, so they are written as jFuzzyLogic reads them"
        )
        if term.formula:
            for reference in list_references(term.formula):
                if reference.name in self.structure.consequents:
                    raise self.export.make_unsupported_error(
                        f"a formula that reads the output `{reference.name}`", reference.span
                    )
            functions = name_tables.JFUZZYLOGIC_FUNCTIONS
            return f"FUNCTION {print_formula(self.export, term.formula, self.names.variables, functions)}"
        assert term.shape
        translation = shapes.translate_shape(term.shape, name_tables.JFUZZYLOGIC_SHAPES)
        if translation is None or term.height != 1:
            raise self.export.make_unsupported_error(
                f"the shape `{term.shape.name}`{' with a `HEIGHT`' * bool(translation)}", term.span
            )
        return f"{translation[0]} {shapes.format_numbers(translation[1])}"

    def format_settings(self, variable: Variable) -> Iterator[str]:
        if not variable.is_concluded:
            return
        yield f"METHOD : {self.export.translate_defuzzifier(variable, name_tables.IEC_METHODS)};"
        if variable.holds_previous or variable.default is not None:
            default = (
                "NC" if variable.holds_previous else shapes.format_numbers([float(variable.default or 0)])
            )
            yield f"DEFAULT := {default};"
        else:
            message = "where no rule fires and there is no `DEFAULT`, jFuzzyLogic keeps the previous value"
            self.export.report.note("engines-differ", message, help="give each output a `DEFAULT`")
        if variable.range:
            yield f"{_format_range(variable.range)};"

    def format_rule_blocks(self) -> Iterator[FormattedBlock]:
        """Yield each block, split by aggregation, because a block has only one `ACCU`."""
        accumulations = {output.name: self._translate_accumulation(output) for output in self.export.outputs}
        blocks: dict[tuple[str | None, str], list[ExportRule]] = {}
        for rule in self.export.rules:
            for keyword in dict.fromkeys(accumulations[c.variable] for c in rule.conclusions):
                conclusions = tuple(c for c in rule.conclusions if accumulations[c.variable] == keyword)
                blocks.setdefault((rule.block, keyword), []).append(rule._replace(conclusions=conclusions))
        for (block, keyword), rules in blocks.items():
            yield (
                block,
                self._translate_operators(block, rules) | {"ACCU": keyword},
                self.export.map_rules(self._format_rule, rules),
            )

    def _translate_accumulation(self, output: Variable) -> str:
        keyword = self.export.translate_operator(
            "aggregation", output.name, name_tables.JFUZZYLOGIC_ACCUMULATIONS
        )
        if keyword != "SUM" and self.export.has_value_terms(output):
            self.export.check_distinct_values(output)
        if keyword not in name_tables.IEC_SNORMS:
            self.export.report.note(
                "dialect", f"`ACCU : {keyword}` is jFuzzyLogic's, and not in the standard"
            )
        return keyword

    def _translate_operators(self, block: str | None, rules: list[ExportRule]) -> dict[str, str]:
        used_kinds, export = {kind for rule in rules for kind in iter_norm_kinds(rule.condition)}, self.export
        tables = {"tnorm": name_tables.IEC_TNORMS, "snorm": name_tables.IEC_SNORMS}
        keywords = {
            _OPERATOR_KEYWORDS[kind]: export.translate_operator(kind, block, tables[kind])
            for kind in tables
            if kind in used_kinds
        }
        if (
            len(keywords) > 1
            and all(keywords.values())
            and name_tables.FCL_NORM_PAIRS[keywords["AND"]] != keywords["OR"]
        ):
            span = (
                self.structure.get_setting("tnorm", block).span
                or self.structure.get_setting("snorm", block).span
            )
            export.report_unsupported(
                f"`AND : {keywords['AND']}` with `OR : {keywords['OR']}`",
                span,
                "there, each implies its dual",
            )
        if not all(
            export.has_value_terms(self.structure.variables[c.variable])
            for rule in rules
            for c in rule.conclusions
        ):
            keywords["ACT"] = export.translate_operator(
                "implication", block, {"MIN": "minimum", "PROD": "product"}
            )
        return keywords if keywords.keys() & {"AND", "OR"} else {"AND": "MIN"} | keywords

    def _format_rule(self, rule: ExportRule) -> str:
        condition = print_condition(
            rule.condition, lambda clause: self._format_clause(clause, (NOT,)), str.upper
        )
        weight = "" if rule.weight == 1 else f" WITH {shapes.format_numbers([rule.weight])}"
        return (
            f"IF {condition} THEN {', '.join(self._format_clause(c, ()) for c in rule.conclusions)}{weight}"
        )

    def _format_clause(self, clause: Clause, allowed_modifiers: tuple[str, ...]) -> str:
        if clause.modifiers not in ((), allowed_modifiers):
            raise self.export.make_unsupported_error(
                f"`{' '.join(get_modifier_names(clause))}` here", clause.span, "define that set as a term"
            )
        tokens = [*get_modifier_names(clause), self.names.terms[clause.variable][clause.term]]
        return f"{self.names.variables[clause.variable]} IS {' '.join(tokens)}"

    def _clip_points_to_range(
        self, owner: Variable, term: Term, corners: list[shapes.Point]
    ) -> list[shapes.Point]:
        """Return `corners` scaled by the height of `term`, and clipped to the range of a clamped input.

        A point list is constant beyond its ends, so clipping reproduces `outside = nearest`.
        """
        assert term.shape
        if (
            owner.range
            and not owner.is_concluded
            and self.structure.get_keyword_setting("outside", owner.name) != "extend"
        ):
            (low, high), (first, last) = (
                owner.range,
                TermShape.from_call(term.shape, self.structure.registry)(np.array(owner.range)),
            )
            corners = [(low, first), *(corner for corner in corners if low < corner[0] < high), (high, last)]
        if not owner.is_concluded and shapes.has_vertical_edge(corners):
            self.export.report.warn(
                "engines-differ",
                "exactly at a vertical edge of this term, other tools may return the lower degree",
                term.span,
            )
        return [(x, degree * term.height) for x, degree in corners]


def _format_range(bounds: tuple[float, float]) -> str:
    return f"RANGE := ({shapes.format_numbers(bounds[:1])} .. {shapes.format_numbers(bounds[1:])})"
