"""Read FIS files, with the semantics of MATLAB, Octave's toolkit or fuzzylite."""

import re
from typing import Literal

from fuzzydsl.plugin_api import (
    FormatReport,
    OperatorCall,
    RuleBase,
    Source,
    Span,
    SystemHeader,
    Term,
    Variable,
    make_error,
)
from fuzzydsl_builtin.formats import name_tables
from fuzzydsl_builtin.formats.detection import reject_type_2
from fuzzydsl_builtin.formats.naming import make_names_unique
from fuzzydsl_builtin.formats.reading import text
from fuzzydsl_builtin.formats.reading.arithmetic import read_formula
from fuzzydsl_builtin.formats.reading.engine_differences import warn_fis_differences
from fuzzydsl_builtin.formats.reading.fis_rules import FisVariable, read_rule
from fuzzydsl_builtin.formats.reading.fis_sections import FisSection, FisSections, parse_vector, read_sections
from fuzzydsl_builtin.formats.reading.fuzzylite import apply_fuzzylite_semantics
from fuzzydsl_builtin.formats.reading.imported_system import (
    ImportedBlock,
    ImportedSystem,
    ImportedVariable,
    is_value_term,
)
from fuzzydsl_builtin.formats.reading.terms import make_shape_call, make_sugeno_formula, make_term_with_height

FisDialect = Literal["matlab", "octave", "fuzzylite"]

_TERM = re.compile(r"""(?>['"](.*?)['"]\s*+:)\s*+['"]?(\w++)['"]?\s*+,?\s*+\[(.*)\]\s*;?""")
_SYSTEM_KEYS = re.compile(
    r"name|type|version|num(?:inputs|outputs|rules)|(?:and|or|imp|agg|defuzz)method|disablestructuralchecks"
)
_FUZZYLITE_KEYS = {"enabled", "default", "lockrange", "lockprevious", "lockvalid"}
_VARIABLE_KEYS = re.compile("|".join(["name", "range", "nummfs", *_FUZZYLITE_KEYS]))


def read_fis(source: Source, report: FormatReport) -> RuleBase:
    """Return the rule base of the FIS `source`, with diagnostics in `report`."""
    reject_type_2(source)
    system = ImportedSystem(source)
    _FisReader(system, read_sections(source, system.comments, report), report).read()
    return system.build_rule_base()


class _FisReader:
    def __init__(self, system: ImportedSystem, sections: FisSections, report: FormatReport) -> None:
        self.system, self.sections, self.report = system, sections, report
        self.system_section = sections["system", 0]
        self.rule_rows = sections["rules", 0].rows if ("rules", 0) in sections else []
        self.dialect = self._detect_dialect()
        dialect_shapes = name_tables.OCTAVE_SHAPES if self.dialect == "octave" else name_tables.MATLAB_SHAPES
        self.shapes = {**dialect_shapes, **name_tables.OTHER_FIS_SHAPES, "linear": None, "function": None}

    def read(self) -> None:
        self._check_keys(self.system_section, _SYSTEM_KEYS)
        if name := self.system_section.get_value("name").text:
            self.system.header = SystemHeader(name=name, span=self.system_section.heading)
        inputs, outputs = self._read_variables()
        block = ImportedBlock()
        self.system.blocks.append(block)
        self._read_operators(block)
        self.report.raise_errors()
        for row in self.rule_rows:
            with self.report.collect_errors():
                block.rules += read_rule(row, inputs, outputs, self.dialect == "fuzzylite", self.report)
        self._check_count(self.system_section, "NumRules", len(self.rule_rows))
        warn_fis_differences(self.system, self.dialect, self.report)
        if self.dialect == "fuzzylite":
            apply_fuzzylite_semantics(self.system, self.report)
        else:
            self._apply_matlab_semantics()

    def _detect_dialect(self) -> FisDialect:
        comment_text = " ".join(comment.text for comment in self.system.comments).lower()
        if (
            "generated with fuzzylite" in comment_text
            or re.fullmatch(r"[4-8]\.\d", self.system_section.get_value("version").text)
            or any(_FUZZYLITE_KEYS & section.values.keys() for section in self.sections.values())
            or "tsukamoto" in self.system_section.get_value("type").text.lower()
            or (self.rule_rows and re.match(r"-?\d+\.\d{3,}[^,]* ,", self.rule_rows[0].text))
        ):
            return "fuzzylite"
        return "octave" if "fuzzy-logic-toolkit" in comment_text else "matlab"

    def _check_keys(self, section: FisSection, key_pattern: re.Pattern[str]) -> None:
        for key, line in section.lines.items():
            if not key_pattern.fullmatch(key):
                self.report.warn(
                    "unknown-key", f"{text.quote_excerpt(line)} is ignored", line, "check its spelling"
                )

    def _check_count(self, section: FisSection, key: str, actual_count: int) -> None:
        declared_count = section.get_value(key.lower())
        if declared_count.text and text.parse_number(declared_count) != actual_count:
            message = f"`{key}` is {declared_count.text[:20]}, but the file has {actual_count:,}"
            self.report.warn("miscounted", message, declared_count, "check that the file is not truncated")

    def _get_numbered_sections(self, kind: str) -> list[FisSection]:
        sections = {
            number: section
            for (section_kind, number), section in self.sections.items()
            if section_kind == kind
        }
        for expected_number, number in enumerate(sorted(sections), 1):
            if number != expected_number:
                message = f"there is no section `[{kind.title()}{expected_number}]`"
                raise make_error(
                    "missing-section", message, sections[number].heading, "number them 1, 2, 3 and so on"
                )
        self._check_count(self.system_section, f"Num{kind.title()}s", len(sections))
        return [sections[number] for number in sorted(sections)]

    def _read_variables(self) -> tuple[list[FisVariable], list[FisVariable]]:
        inputs = self._get_numbered_sections("input")
        sections = inputs + self._get_numbered_sections("output")
        source_names = [section.get_value("name").text for section in sections]
        names = make_names_unique(
            [
                name or s.heading.text.strip("[] ").lower()
                for name, s in zip(source_names, sections, strict=True)
            ],
            "",
        )
        variables, input_names = [], names[: len(inputs)]
        for i, (section, name) in enumerate(zip(sections, names, strict=True)):
            span = section.lines.get("name", section.heading)
            if source_names[i] not in ("", name):
                self.report.warn(
                    "renamed", f"a second `{source_names[i]}` is called `{name}`", span, "rename it"
                )
            imported = self.system.declare(
                Variable(role="input" if i < len(inputs) else "output", name=name, span=span)
            )
            with self.report.collect_errors():
                self._check_keys(section, _VARIABLE_KEYS)
                self._read_attributes(imported, section)
                variables.append(FisVariable(name, self._read_terms(imported, section, input_names)))
        return variables[: len(inputs)], variables[len(inputs) :]

    def _read_attributes(self, imported: ImportedVariable, section: FisSection) -> None:
        for key, value in section.values.items():
            match key:
                case "range":
                    imported.set_range(parse_vector(value), value)
                case "enabled":
                    imported.is_enabled = text.parse_boolean(value)
                case "lockrange":
                    imported.is_range_locked = text.parse_boolean(value)
                case "default":
                    imported.update(default=text.parse_default(value))
                case "lockprevious" | "lockvalid":
                    imported.update(holds_previous=text.parse_boolean(value))

    def _read_terms(self, imported: ImportedVariable, section: FisSection, inputs: list[str]) -> list[str]:
        terms = []
        for row in section.rows:
            with self.report.collect_errors():
                terms.append(self._parse_term(row, inputs))
        names = make_names_unique([term.name for term in terms], "mf")
        imported.terms = [term.copy_with(name=name) for term, name in zip(terms, names, strict=True)]
        self._check_count(section, "NumMFs", len(terms))
        return names

    def _parse_term(self, value: Span, inputs: list[str]) -> Term:
        match = _TERM.fullmatch(value.text)
        if match is None:
            raise make_error(
                "syntax", f"{text.quote_excerpt(value)} is not a term", value, "write `'low':'trimf',[0 1 2]`"
            )
        name, token, parameter_span = (
            match[1].strip(),
            text.get_group_span(value, match, 2),
            text.get_group_span(value, match, 3),
        )
        mapping = text.lookup_name(token, self.shapes, "shape")
        if token.text.lower() == "function":
            return Term(name=name, formula=read_formula(parameter_span, self.report), span=value)
        numbers = parse_vector(parameter_span)
        if mapping is None:
            numbers = self._strip_padding(numbers, len(inputs) + 1, parameter_span)
            return Term(name=name, formula=make_sugeno_formula(numbers, inputs, token, value), span=value)
        if self.dialect == "fuzzylite" or mapping.order is None:
            return make_term_with_height(name, mapping, numbers, token, value)
        shape = make_shape_call(
            mapping, self._strip_padding(numbers, len(mapping.order), parameter_span), token, value
        )
        return Term(name=name, shape=_convert_degenerate_ramp(shape, token.text.lower()), span=value)

    def _strip_padding(self, numbers: list[float], count: int, span: Span) -> list[float]:
        """Return the first `count` of `numbers`. Old MATLAB versions pad each parameter row with zeros."""
        if any(numbers[count:]):
            message = f"only the first {count} of these numbers are used"
            self.report.warn("extra-parameters", message, span, "check the shape's name")
        return numbers[:count]

    def _read_operators(self, block: ImportedBlock) -> None:
        def read_operator(key: str, table: dict[str, str]) -> OperatorCall | None:
            with self.report.collect_errors():
                return text.parse_operator(self.system_section.get_value(key.lower()), table, f"`{key}`")
            return None

        block.settings["tnorm"] = read_operator("AndMethod", name_tables.FIS_TNORMS)
        block.settings["snorm"] = read_operator("OrMethod", name_tables.FIS_SNORMS)
        if not all(output.has_value_terms for output in self.system.concluded_variables):
            block.settings["implication"] = read_operator("ImpMethod", name_tables.FIS_TNORMS)
        for output in self.system.concluded_variables:
            output.settings["aggregation"] = read_operator("AggMethod", name_tables.FIS_SNORMS)
            output.settings["defuzzifier"] = read_operator("DefuzzMethod", name_tables.FIS_DEFUZZIFIERS)
            self._resolve_extreme_maximum(output)

    def _resolve_extreme_maximum(self, output: ImportedVariable) -> None:
        """Apply the dialect's meaning of `som` and `lom`, which differs only if `output` can be negative."""
        token, value_range = self.system_section.get_value("defuzzmethod"), output.variable.range
        if token.text.lower() not in ("som", "lom") or value_range is None or value_range[0] >= 0:
            return
        if self.dialect == "matlab":
            output.set_setting("defuzzifier", name_tables.MATLAB_DEFUZZIFIERS[token.text.lower()])
        message = (
            f"`{token.text}` selects a maximum by magnitude in MATLAB, and by signed value in Octave and "
            f"fuzzylite; `{output.name}` can be negative, and uses `{output.get_setting_name('defuzzifier')}`"
        )
        help_text = "to select the other meaning, convert to `.fuzzy` and change the defuzzifier"
        self.report.warn("engines-differ", message, token, help_text)

    def _apply_matlab_semantics(self) -> None:
        for imported in self.system.inputs:
            imported.set_setting("outside", "extend")
        for output in self.system.concluded_variables:
            defuzzifier = output.settings["defuzzifier"]
            for term in output.terms if defuzzifier else ():
                if defuzzifier and is_value_term(term) != (
                    defuzzifier.name in name_tables.TSUKAMOTO_DEFUZZIFIERS
                ):
                    expected = "fuzzy sets" if is_value_term(term) else "`constant` or `linear` terms"
                    message = (
                        f"{text.quote_excerpt(defuzzifier.span)} needs {expected}, "
                        f"and `{term.name}` is not one"
                    )
                    self.report.refuse(
                        "bad-defuzzifier", message, term.span, "change `DefuzzMethod`, or the terms"
                    )
                    break
            if output.has_value_terms and self.dialect == "matlab":  # MATLAB sums, regardless of `AggMethod`.
                output.settings.pop("aggregation")
        self.system.merge_equal_values()
        self.report.note(
            "engines-differ",
            "where no rule fires MATLAB returns mid-range, and here the output is missing",
            help="give the output a `DEFAULT`",
        )
        if not all(output.has_value_terms for output in self.system.concluded_variables):
            self.report.note(
                "engines-differ", "MATLAB samples an output at 101 points, and here it is integrated exactly"
            )


def _convert_degenerate_ramp(shape: OperatorCall, fis_name: str) -> OperatorCall:
    """Return `shape` as a step if its end points coincide or are reversed, as MATLAB evaluates it."""
    a, b = shape.parameters[0], shape.parameters[-1]
    if fis_name in ("smf", "zmf") and a > b:
        return shape.copy_with(parameters=(a / 2 + b / 2,) * 2)
    if fis_name in ("linsmf", "linzmf") and a == b:
        return shape.copy_with(name="s_shape" if fis_name == "linsmf" else "z_shape")
    return shape
