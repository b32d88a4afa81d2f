"""Write FIS files for MATLAB or for Octave's toolkit, in a form that both read wherever one exists."""

import re
from collections.abc import Iterable, Iterator

from fuzzydsl.plugin_api import FormatReport, OperatorCall, ResolvedRuleBase, Term, Variable
from fuzzydsl_builtin.formats import name_tables
from fuzzydsl_builtin.formats.writing import shapes
from fuzzydsl_builtin.formats.writing.context import ExportContext
from fuzzydsl_builtin.formats.writing.fis_edges import UNBOUNDED_RANGE, EdgeWriter
from fuzzydsl_builtin.formats.writing.fis_rules import FisRuleEncoder
from fuzzydsl_builtin.formats.writing.formulas import extract_linear_coefficients
from fuzzydsl_builtin.formats.writing.names import ExportedNames


def write_fis(structure: ResolvedRuleBase, report: FormatReport, *, is_octave: bool) -> str:
    """Return `structure` as FIS, with diagnostics in `report`.

    The file is for Octave if `is_octave` is set, and otherwise for MATLAB.
    """
    title = "Octave's FIS" if is_octave else "FIS"
    return "".join(
        f"{line}\n" for line in _FisWriter(ExportContext(structure, report, title), is_octave).format_lines()
    )


def _sanitise_quoted_name(name: str) -> str:
    return re.sub(r"""['"\[\]=%#]|[^\S ]""", "_", name).strip()


def _sanitise_term_name(name: str) -> str:
    """Replace the separators in `name`, since Octave splits a term's line at spaces and punctuation."""
    return re.sub(r"[\s:,]", "_", _sanitise_quoted_name(name))


class _FisWriter:
    def __init__(self, export: ExportContext, is_octave: bool) -> None:
        self.export, self.structure, self.is_octave = export, export.structure, is_octave
        self.names, self.rule_encoder = (
            ExportedNames(export, _sanitise_quoted_name, _sanitise_term_name),
            FisRuleEncoder(export, is_octave),
        )
        self.concluded_outputs = [
            v for v in export.outputs if self.structure.consequents[v.name]
        ] or export.outputs[:1]
        self.edge_writer = EdgeWriter(export, is_octave)
        self.is_sugeno = export.has_value_terms(self.concluded_outputs[0])

    def format_lines(self) -> Iterator[str]:
        export, header = self.export, self.structure.base.header
        export.reject_chaining()
        self._check_outputs()
        export.report.raise_errors()
        rows = [
            row
            for rule_rows in export.map_rules(self.rule_encoder.encode_rule, export.rules)
            for row in rule_rows
        ]
        if self.is_octave:
            yield "% For Octave's fuzzy-logic-toolkit."
        yield from ["[System]", f"Name='{_sanitise_quoted_name(header.name if header else '') or 'rules'}'"]
        yield from [f"Type='{'sugeno' if self.is_sugeno else 'mamdani'}'", "Version=2.0"]
        yield from [
            f"NumInputs={len(export.inputs)}",
            f"NumOutputs={len(export.outputs)}",
            f"NumRules={len(rows)}",
        ]
        yield from (f"{key}Method='{keyword}'" for key, keyword in self._translate_methods().items())
        for kind, variables in [("Input", export.inputs), ("Output", export.outputs)]:
            for number, variable in enumerate(variables, 1):
                yield from ["", f"[{kind}{number}]", *self._format_variable(variable)]
        yield from ["", "[Rules]", *rows]
        self._report_engine_differences()

    def _check_outputs(self) -> None:
        export = self.export
        for output in export.outputs:
            if export.terms[output.name] and export.has_value_terms(output) != self.is_sugeno:
                export.report_unsupported(
                    "outputs that take sets beside outputs that take values", output.span, "FLL and FCL can"
                )
            if output.holds_previous:
                export.report_unsupported(
                    "`DEFAULT PREVIOUS`", output.find_token_span("PREVIOUS", last=True), "FLL and FCL can"
                )
            elif output.default is not None:
                message = f"FIS has no `DEFAULT`: where no rule fires, MATLAB puts `{output.name}` mid-range"
                export.report.warn(
                    "left-out",
                    message,
                    output.find_token_span("DEFAULT"),
                    "make sure that some rule always fires",
                )
            if export.has_merged_rules(output) and not self.is_octave:
                call = self.structure.get_setting("aggregation", output.name)
                help_text = "MATLAB counts every rule; write the format `octave`, or use `aggregation = sum`"
                export.report_unsupported(
                    f"`aggregation = {call.name}` for the values of `{output.name}`", call.span, help_text
                )

    def _translate_methods(self) -> dict[str, str]:
        export, outputs = self.export, [output.name for output in self.concluded_outputs]
        tnorms = name_tables.OCTAVE_TNORMS
        snorms = (
            name_tables.OCTAVE_SNORMS
            if self.is_octave
            else name_tables.MATLAB_SNORMS | name_tables.OCTAVE_SNORMS
        )
        has_merged_rules = self.is_sugeno and any(map(export.has_merged_rules, self.concluded_outputs))
        for output in self.concluded_outputs if has_merged_rules else ():
            export.check_distinct_values(output)
        methods = {
            "And": self._translate_global_operator("tnorm", self.rule_encoder.blocks_by_norm["tnorm"], tnorms)
            or "min",
            "Or": self._translate_global_operator("snorm", self.rule_encoder.blocks_by_norm["snorm"], snorms)
            or "max",
            "Imp": "prod"
            if self.is_sugeno
            else self._translate_global_operator("implication", [r.block for r in export.rules], tnorms)
            or "min",
            "Agg": "sum"
            if self.is_sugeno and not has_merged_rules
            else self._translate_global_operator("aggregation", outputs, snorms) or "max",
        }
        defuzzifiers = [self._get_defuzzifier(output) for output in self.concluded_outputs]
        if len(set(defuzzifiers)) > 1:
            export.report_unsupported(
                "a different defuzzifier for each output", self.concluded_outputs[1].span, "FLL and FCL can"
            )
        for keyword in () if self.is_octave else methods.values():
            if keyword == "probor":
                export.report.note(
                    "matlab-only", "Octave does not read `probor`", help="for it, convert with `--to octave`"
                )
            elif keyword not in name_tables.MATLAB_TNORMS | name_tables.MATLAB_SNORMS:
                export.report.warn(
                    "octave-only", f"`{keyword}` is Octave's; MATLAB needs a function of that name"
                )
        return methods | {"Defuzz": defuzzifiers[0]}

    def _get_defuzzifier(self, output: Variable) -> str:
        """Return the `DefuzzMethod` of `output`. `som` and `lom` select by magnitude only in MATLAB."""
        export, call = self.export, self.structure.get_setting("defuzzifier", output.name)
        table = name_tables.FIS_DEFUZZIFIERS if self.is_octave else name_tables.MATLAB_DEFUZZIFIERS
        other_table = name_tables.MATLAB_DEFUZZIFIERS if self.is_octave else name_tables.FIS_DEFUZZIFIERS
        extremes = {
            candidate_table[keyword] for candidate_table in (table, other_table) for keyword in ("som", "lom")
        }
        if self.is_sugeno or call.name not in extremes:
            return export.translate_defuzzifier(output, table)
        sign = export.get_sign(output)
        difference = "`som` and `lom` select by magnitude in MATLAB, and by signed value in Octave"
        if sign == 0 and call.name not in table.values():
            help_text = f"{difference}; write the format {'`fis`' if self.is_octave else '`octave` or `fll`'}"
            export.report_unsupported(
                f"`{call.name}` for `{output.name}`, which has both signs", call.span, help_text
            )
            return ""
        keyword = export.translate_defuzzifier(output, table)
        if sign != 1:
            tool = "Octave" if self.is_octave else "MATLAB"
            message = f"{difference}; `{keyword}` for `{output.name}` is correct only in {tool}"
            export.report.warn("engines-differ", message, call.span)
        return keyword

    def _translate_global_operator(
        self, kind: str, scopes: Iterable[str | None], table: dict[str, str]
    ) -> str | None:
        """Return the key of `table` for the operator `kind`, which must be equal in all `scopes`."""
        scopes_by_keyword = {
            self.export.translate_operator(kind, scope, table): scope for scope in dict.fromkeys(scopes)
        }
        if len(scopes_by_keyword) > 1:
            spans = [self.structure.get_setting(kind, scope).span for scope in scopes_by_keyword.values()]
            self.export.report_unsupported(
                f"more than one {kind}", next(filter(None, spans), None), "FLL and FCL can"
            )
        return next(iter(scopes_by_keyword), None)

    def _format_variable(self, variable: Variable) -> Iterator[str]:
        terms = self.export.terms[variable.name]
        yield f"Name='{self.names.variables[variable.name]}'"
        yield f"Range=[{shapes.format_numbers(variable.range or UNBOUNDED_RANGE)}]"
        yield f"NumMFs={len(terms)}"
        for number, term in enumerate(terms, 1):
            with self.export.report.collect_errors():
                keyword, parameters = self._translate_term(variable, term)
                name = self.names.terms[variable.name][term.name]
                yield f"MF{number}='{name}':'{keyword}',[{shapes.format_numbers(parameters)}]"

    def _translate_term(self, owner: Variable, term: Term) -> tuple[str, list[float]]:
        if term.formula:
            if (coefficients := extract_linear_coefficients(self.export, term.formula)) is None:
                raise self.export.make_unsupported_error(
                    "a formula that is not linear in the inputs", term.formula.span, "FLL can"
                )
            return "linear", coefficients
        assert term.shape
        shape, corners = (
            self.edge_writer.convert_shape(owner, term) or term.shape,
            shapes.to_polyline(term.shape),
        )
        translation = shapes.translate_shape(
            shape, name_tables.OCTAVE_SHAPES if self.is_octave else name_tables.MATLAB_SHAPES
        )
        if term.height != 1:
            raise self.export.make_unsupported_error(
                "`HEIGHT`", term.find_token_span("HEIGHT", last=True), "FLL and FCL can"
            )
        if translation is None:
            help_text = "FLL and FCL can" if shape.name == "points" else None
            raise self.export.make_unsupported_error(
                f"the shape `{shape.name}`{', unless it is a trapezoid' * bool(corners)}",
                shape.span,
                help_text,
            )
        self._check_octave_support(shape)
        return translation

    def _check_octave_support(self, shape: OperatorCall) -> None:
        if shape.name == "bell" and shape.parameters[2] % 1:
            if self.is_octave:
                raise self.export.make_unsupported_error(
                    "a `bell` whose slope is a fraction", shape.span, "MATLAB's FIS can"
                )
            self.export.report.note(
                "matlab-only", "Octave does not read a `gbellmf` whose slope is a fraction"
            )
        if shape.name == "sigmoid_difference":
            self.export.report.note(
                "engines-differ", "Octave's `dsigmf` is 0 where the second sigmoid is higher"
            )

    def _warn_unused_output(self) -> None:
        averaged_names = {
            output.name
            for output in self.concluded_outputs
            if self.structure.get_setting("defuzzifier", output.name).name != "weighted_sum"
        }
        for rule in self.export.rules:
            if unused_names := averaged_names - {conclusion.variable for conclusion in rule.conclusions}:
                message = (
                    f"this rule does not conclude `{min(unused_names)}`, "
                    "but MathWorks' C engine counts its strength in the denominator of that output"
                )
                self.export.report.warn("engines-differ", message, rule.span, "export each output separately")
                return

    def _report_engine_differences(self) -> None:
        report = self.export.report
        report.note(
            "engines-differ",
            "the results are the same for inputs within their ranges; outside, they may differ",
        )
        report.note("engines-differ", "where no rule fires, MATLAB returns mid-range")
        if self.is_sugeno and not self.is_octave:
            self._warn_unused_output()
        if not self.is_sugeno:
            report.note("engines-differ", "MATLAB and Octave sample an output at 101 points by default")
