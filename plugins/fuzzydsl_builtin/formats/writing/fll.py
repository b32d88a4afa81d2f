"""Write the FuzzyLite Language."""

import math
import re
from collections.abc import Iterator

from fuzzydsl.plugin_api import FormatReport, ResolvedRuleBase, Variable, format_name_list
from fuzzydsl_builtin.formats import name_tables
from fuzzydsl_builtin.formats.writing.context import ExportContext, ExportRule, list_references
from fuzzydsl_builtin.formats.writing.fuzzylite import FuzzyliteWriter
from fuzzydsl_builtin.formats.writing.names import make_identifier
from fuzzydsl_builtin.formats.writing.shapes import format_numbers

#: The sample count across an output's narrowest term, and the bounds on that of its whole range.
SAMPLES_PER_TERM, MIN_RESOLUTION, MAX_RESOLUTION = 200, 1000, 100_000


def write_fll(structure: ResolvedRuleBase, report: FormatReport) -> str:
    """Return `structure` as FLL, with diagnostics in `report`."""
    export = ExportContext(structure, report, "FLL", has_range_lock=True)
    return "".join(f"{line}\n" for line in _FllWriter(export).format_lines())


class _FllWriter(FuzzyliteWriter):
    def format_lines(self) -> Iterator[str]:
        header = self.structure.base.header
        yield f"Engine: {make_identifier(header.name if header else '') or 'rules'}"
        if header and (description := " ".join(re.findall(r"[^\s#]+", header.description or ""))):
            yield f"description: {description}"
        for variable in self.export.inputs:
            yield from self._format_variable("InputVariable", variable, self._get_input_settings(variable))
        for variable in self.export.outputs:
            yield from self._format_variable("OutputVariable", variable, self._get_output_settings(variable))
        for block, rules in self.group_rules():
            yield from self._format_block(block, rules)
        self._report_locked_formula_inputs()

    def _is_range_locked(self, variable: Variable) -> bool:
        is_clamped = self.structure.get_keyword_setting("outside", variable.name) == "nearest"
        return bool(
            variable.role == "input"
            and variable.range
            and is_clamped
            and variable.name in self.antecedent_variables
        )

    def _format_variable(self, section: str, variable: Variable, settings: dict[str, str]) -> Iterator[str]:
        yield f"{section}: {self.names.variables[variable.name]}"
        yield "  enabled: true"
        yield f"  range: {format_numbers(variable.range or (-math.inf, math.inf))}"
        yield from (f"  {key}: {value}" for key, value in settings.items())
        for term in self.export.terms[variable.name]:
            with self.export.report.collect_errors():
                name = self.names.terms[variable.name][term.name]
                yield f"  term: {name} {' '.join(self.format_term(variable, term))}"

    def _get_input_settings(self, variable: Variable) -> dict[str, str]:
        return {"lock-range": str(self._is_range_locked(variable)).lower()}

    def _get_output_settings(self, output: Variable) -> dict[str, str]:
        defuzzifier_option = (
            "Automatic" if self.has_weighted_defuzzifier(output) else self._compute_resolution(output)
        )
        return {
            "lock-range": str(output.is_clipped).lower(),
            "aggregation": self.translate_aggregation(output, name_tables.FLL_SNORMS) or "none",
            "defuzzifier": (
                f"{self.translate_defuzzifier(output, name_tables.FLL_DEFUZZIFIERS)} {defuzzifier_option}"
            ),
            "default": format_numbers([math.nan if output.default is None else float(output.default)]),
            "lock-previous": str(output.holds_previous).lower(),
        }

    def _compute_resolution(self, output: Variable) -> int:
        low, high = output.range or (0, 1)
        corners = [
            self.structure.get_shape(output.name, term.name).get_corners()
            for term in output.terms
            if term.shape
        ]
        widths = [width for term_corners in corners if (width := max(term_corners) - min(term_corners)) > 0]
        resolution = SAMPLES_PER_TERM * (high - low) / min(widths, default=math.inf)
        return round(min(max(resolution, MIN_RESOLUTION), MAX_RESOLUTION))

    def _format_block(self, block: str | None, rules: list[ExportRule]) -> Iterator[str]:
        operator_names = self.translate_operators(
            block, rules, name_tables.FLL_TNORMS, name_tables.FLL_SNORMS
        )
        yield f"RuleBlock: {make_identifier(block or '') or 'rules'}"
        yield "  enabled: true"
        for key, kind in {
            "conjunction": "tnorm",
            "disjunction": "snorm",
            "implication": "implication",
        }.items():
            yield f"  {key}: {operator_names.get(kind, 'none')}"
        yield "  activation: General"
        yield from (f"  rule: {rule}" for rule in self.export.map_rules(self.format_rule, rules))

    def _report_locked_formula_inputs(self) -> None:
        formulas = [
            formula for output in self.export.outputs for formula in self.structure.iter_formulas(output.name)
        ]
        referenced_names = {reference.name for formula in formulas for reference in list_references(formula)}
        if locked_names := [
            v.name for v in self.export.inputs if v.name in referenced_names and self._is_range_locked(v)
        ]:
            message = (
                f"outside the range of {format_name_list(locked_names)}, "
                "fuzzylite's formulas read the nearest bound"
            )
            self.export.report.note(
                "engines-differ", message, help="`USE outside = extend` gives the same results everywhere"
            )
