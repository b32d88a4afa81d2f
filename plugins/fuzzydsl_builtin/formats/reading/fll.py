"""Read the FuzzyLite Language, versions 5 to 8."""

import re

from fuzzydsl.plugin_api import (
    FormatReport,
    NameIndex,
    NumberLiteral,
    Rule,
    RuleBase,
    Source,
    Span,
    SystemHeader,
    Term,
    Variable,
    make_error,
)
from fuzzydsl_builtin.formats import name_tables
from fuzzydsl_builtin.formats.detection import reject_fis
from fuzzydsl_builtin.formats.reading import text
from fuzzydsl_builtin.formats.reading.arithmetic import read_formula
from fuzzydsl_builtin.formats.reading.fuzzylite import apply_fuzzylite_semantics
from fuzzydsl_builtin.formats.reading.imported_system import (
    ImportedBlock,
    ImportedSystem,
    ImportedVariable,
    is_value_term,
)
from fuzzydsl_builtin.formats.reading.syntax import (
    Children,
    ConditionBuilder,
    check_depth,
    get_subconditions,
    make_span,
    parse,
    strip_parentheses,
)
from fuzzydsl_builtin.formats.reading.terms import make_sugeno_formula, make_term_with_height

_SECTIONS = ("Engine", "InputVariable", "OutputVariable", "RuleBlock")
_VARIABLE_KEYS = ("description", "enabled", "range", "lock-range", "term")
_KEYS_BY_SECTION = {
    "": NameIndex(_SECTIONS),
    "Engine": NameIndex([*_SECTIONS, "description"]),
    "InputVariable": NameIndex([*_SECTIONS, *_VARIABLE_KEYS]),
    "OutputVariable": NameIndex(
        [
            *_SECTIONS,
            *_VARIABLE_KEYS,
            "aggregation",
            "accumulation",
            "defuzzifier",
            "default",
            "lock-previous",
            "lock-valid",
        ]
    ),
    "RuleBlock": NameIndex(
        [
            *_SECTIONS,
            "description",
            "enabled",
            "conjunction",
            "disjunction",
            "implication",
            "activation",
            "rule",
        ]
    ),
}
_SHAPES = {**name_tables.FUZZYLITE_SHAPES, "Linear": None, "Function": None}


def read_fll(source: Source, report: FormatReport) -> RuleBase:
    """Return the rule base of the FLL `source`, with diagnostics in `report`."""
    reject_fis(source)
    reader = _FllReader(ImportedSystem(source), report)
    for line in text.iter_code_lines(source, r"[^#\n]*", reader.system.comments):
        with report.collect_errors():
            reader.read_line(line)
    reader.finish()
    apply_fuzzylite_semantics(reader.system, report)
    return reader.system.build_rule_base()


class _FllRuleBuilder(ConditionBuilder):
    grammar = "fll"

    def start(self, children: Children) -> Rule:
        _, condition, *conclusions, weight = children
        return Rule(
            condition=check_depth(strip_parentheses(condition), get_subconditions),
            conclusions=tuple(conclusions),
            weight=1.0 if weight is None else text.parse_finite_number(make_span(weight)),
            span=make_span(children[0], weight or conclusions[-1]),
        )


class _FllReader:
    def __init__(self, system: ImportedSystem, report: FormatReport) -> None:
        self.system, self.report, self.section = system, report, ""
        self.variable, self.block = ImportedVariable(Variable(role="input", name="")), ImportedBlock()
        #: Terms are parsed after all inputs, since `Linear` has a coefficient for each input.
        self.pending_terms: list[tuple[ImportedVariable, Span]] = []
        #: The outputs declared as `TakagiSugeno`, with the span of that keyword.
        self.sugeno_outputs: list[tuple[ImportedVariable, Span]] = []

    def read_line(self, line: Span) -> None:
        match = re.match(r"([\w-]+)\s*:", line.text)
        if match is None:
            raise make_error("syntax", f"unexpected {text.quote_excerpt(line)}", line, "write `key: value`")
        keys, value = (
            _KEYS_BY_SECTION[self.section],
            text.strip_span(Span(line.source, line.start + match.end(), line.end)),
        )
        key = keys.find(match[1])
        if key is None:
            token = text.get_group_span(line, match, 1)
            message = (
                f"{f'`{self.section}`' if self.section else 'a file'} has no key {text.quote_excerpt(token)}"
            )
            raise make_error("unknown-key", message, token, keys.suggest(match[1][:60]))
        if key in _SECTIONS:
            self._open_section(key, value.text, line)
        elif key == "description":
            self._read_description(value)
        elif self.section == "RuleBlock":
            self._read_block_key(key, value)
        else:
            self._read_variable_key(key, value)

    def finish(self) -> None:
        inputs = [imported.name for imported in self.system.inputs]
        for owner, value in self.pending_terms:
            with self.report.collect_errors():
                owner.terms.append(_parse_term(owner, value, inputs, self.report))
        for output, token in self.sugeno_outputs:
            if not any(map(is_value_term, output.terms)) and output.terms:
                help_text = "write `Tsukamoto` for monotone terms, or use `Constant` or `Linear` terms"
                self.report.refuse(
                    "unsupported", "`TakagiSugeno` over fuzzy sets is not supported", token, help_text
                )

    def _open_section(self, section: str, name: str, line: Span) -> None:
        self.section = section
        if section == "Engine":
            self.system.header = SystemHeader(name=name, span=line) if name else None
        elif section == "RuleBlock":
            self.block = ImportedBlock(name, span=line)
            self.system.blocks.append(self.block)
        else:
            variable = Variable(
                role="input" if section == "InputVariable" else "output", name=name or "unnamed", span=line
            )
            self.variable = ImportedVariable(variable)  # Receives the keys if the name is a duplicate.
            self.variable = self.system.declare(variable)

    def _read_description(self, value: Span) -> None:
        if self.section == "Engine" and self.system.header and value.text:
            self.system.header = self.system.header.copy_with(description=value.text)
        else:
            self.system.comments.append(value)

    def _read_variable_key(self, key: str, value: Span) -> None:
        imported = self.variable
        match key:
            case "enabled":
                imported.is_enabled = text.parse_boolean(value)
            case "range":
                imported.set_range([text.parse_number(token) for token in text.split_tokens(value)], value)
            case "lock-range":
                imported.is_range_locked = text.parse_boolean(value)
            case "lock-previous" | "lock-valid":
                imported.update(holds_previous=text.parse_boolean(value))
            case "default":
                imported.update(default=text.parse_default(value))
            case "aggregation" | "accumulation":
                imported.settings["aggregation"] = text.parse_operator(
                    value, name_tables.FLL_SNORMS, "s-norm"
                )
            case "defuzzifier":
                name, *options = text.split_tokens(value) or [value]
                imported.settings[key] = text.parse_operator(name, name_tables.FLL_DEFUZZIFIERS, key)
                self.sugeno_outputs += [
                    (imported, token) for token in options if token.text == "TakagiSugeno"
                ]
            case "term":
                self.pending_terms.append((imported, value))

    def _read_block_key(self, key: str, value: Span) -> None:
        settings = self.block.settings
        match key:
            case "rule" if value.text:
                self.block.rules.append(parse(_FllRuleBuilder, value))
            case "enabled":
                self.block.is_enabled = text.parse_boolean(value)
            case "conjunction":
                settings["tnorm"] = text.parse_operator(value, name_tables.FLL_TNORMS, "t-norm")
            case "disjunction":
                settings["snorm"] = text.parse_operator(value, name_tables.FLL_SNORMS, "s-norm")
            case "activation" if value.text not in name_tables.FLL_TNORMS:
                if value.text.lower() not in ("general", "none", ""):
                    message = f"the activation {text.quote_excerpt(value)} is not supported"
                    raise make_error(
                        "unsupported", message, value, "write `General`, under which every rule counts"
                    )
            case "implication" | "activation":  # Version 5 calls it activation.
                settings["implication"] = text.parse_operator(value, name_tables.FLL_TNORMS, "t-norm")


def _parse_term(owner: ImportedVariable, value: Span, inputs: list[str], report: FormatReport) -> Term:
    tokens = text.split_tokens(value)
    if len(tokens) < 2:
        raise make_error(
            "syntax", "this term has no shape", value, "write its name, its shape and the parameters"
        )
    name, token = tokens[0].text, tokens[1]
    mapping = text.lookup_name(token, _SHAPES, "shape")
    if token.text.lower() == "function":
        return Term(
            name=name, formula=read_formula(Span(value.source, token.end, value.end), report), span=value
        )
    numbers = list(map(text.parse_number, tokens[2:]))
    if mapping is None:
        return Term(name=name, formula=make_sugeno_formula(numbers, inputs, token, value), span=value)
    term = make_term_with_height(name, mapping, numbers, token, value)
    if is_value_term(term) and not owner.variable.is_concluded:  # In an input, a constant is a degree.
        return Term(name=name, formula=NumberLiteral(value=numbers[0], span=value), span=value)
    return term
