"""Read the Fuzzy Control Language, with the semantics of IEC 61131-7 and jFuzzyLogic, or of fuzzylite."""

import re
from itertools import pairwise

from fuzzydsl.plugin_api import (
    And,
    Clause,
    Condition,
    FormatReport,
    NameIndex,
    OperatorCall,
    Or,
    Rule,
    RuleBase,
    Source,
    Span,
    SystemHeader,
    Variable,
    make_error,
    transform_nodes,
)
from fuzzydsl_builtin.formats import name_tables
from fuzzydsl_builtin.formats.detection import reject_fis
from fuzzydsl_builtin.formats.naming import NameAllocator
from fuzzydsl_builtin.formats.reading import text
from fuzzydsl_builtin.formats.reading.engine_differences import find_repeated_value
from fuzzydsl_builtin.formats.reading.fcl_syntax import FclBuilder, FclNode, mask_comments
from fuzzydsl_builtin.formats.reading.fcl_terms import infer_range, read_term
from fuzzydsl_builtin.formats.reading.fuzzylite import apply_fuzzylite_semantics
from fuzzydsl_builtin.formats.reading.imported_system import ImportedBlock, ImportedSystem, ImportedVariable
from fuzzydsl_builtin.formats.reading.syntax import parse

_ROLES = {"VAR_INPUT": "input", "VAR_OUTPUT": "output", "VAR": "let"}
_FUZZYLITE_BANNER = re.compile(r"(?:generated with|dialect of) fuzzylite", re.IGNORECASE)
_FUZZYLITE_SYNTAX = re.compile(
    rf":=\s*+(?:Linear|Function|{'|'.join(name_tables.FUZZYLITE_SHAPES)})\b"
    r"|(?i:\b(?:lock|enabled)\s*+:\s*+(?:range|previous|valid|true|false)\b)"
)
_PAIRED_NORMS = {
    "AND": name_tables.FCL_NORM_PAIRS,
    "OR": {second: first for first, second in name_tables.FCL_NORM_PAIRS.items()},
}


def read_fcl(source: Source, report: FormatReport) -> RuleBase:
    """Return the rule base of the FCL `source`, with diagnostics in `report`.

    Several function blocks are merged if they declare different variables or identical inputs.
    """
    reject_fis(source)
    system = ImportedSystem(source)
    code = mask_comments(source, system.comments)
    is_fuzzylite = bool(_FUZZYLITE_BANNER.search(source.text) or _FUZZYLITE_SYNTAX.search(code))
    for node in parse(FclBuilder, Span(source, 0, len(code)), code).children:
        _FunctionBlockReader(system, code, is_fuzzylite, report).read(node)
    _make_labels_unique(system)
    system.update_concluded_terms()
    if is_fuzzylite:
        apply_fuzzylite_semantics(system, report)
    else:
        _apply_iec_semantics(system, report)
    return system.build_rule_base()


class _FunctionBlockReader:
    def __init__(
        self, merged_system: ImportedSystem, code: str, is_fuzzylite: bool, report: FormatReport
    ) -> None:
        self.merged_system, self.code, self.is_fuzzylite, self.report = (
            merged_system,
            code,
            is_fuzzylite,
            report,
        )
        self.system, self.names = ImportedSystem(merged_system.source), NameIndex([])

    def read(self, node: FclNode) -> None:
        keyword, *name = node.tokens
        if name and not self.merged_system.header:
            self.merged_system.header = SystemHeader(
                name=" ".join(token.text for token in name), span=keyword
            )
        for section in node.find_children("declarations"):
            for declaration in section.find_children("declaration"):
                with self.report.collect_errors():
                    self._declare(section.tokens[0], declaration)
        self.names = NameIndex(self.system.variables)
        inputs = [imported.name for imported in self.system.inputs]
        for section in node.find_children("terms"):
            with self.report.collect_errors():
                self._read_terms_section(section, inputs)
        for section in node.find_children("rule_block"):
            with self.report.collect_errors():
                self._read_rule_block(section)
        for section in node.find_children("options"):
            self.report.warn("ignored", "the options are ignored", section.tokens[0])
        self._merge_system()

    def _declare(self, keyword: Span, node: FclNode) -> None:
        initial = [text.parse_default(child.tokens[0]) for child in node.find_children("initial")]
        for token in node.tokens[:-1]:
            fields = {"role": _ROLES[keyword.text.upper()], "name": token.text, "span": token}
            imported = self.system.declare(Variable.model_validate(fields))
            if initial and imported.variable.is_concluded:  # The initial value that `NC` holds.
                imported.update(default=initial[0])
            for child in node.find_children("range"):
                _set_range(imported, child)

    def _read_terms_section(self, node: FclNode, inputs: list[str]) -> None:
        keyword, token = node.tokens
        imported = self.system.variables.get(self.names.find(token.text) or "")
        is_defuzzify = keyword.text.upper() == "DEFUZZIFY"
        if imported is None or (is_defuzzify and not imported.variable.is_concluded):
            help_text = (
                f"declare it under `VAR_{'OUTPUT' if is_defuzzify else 'INPUT'}`, or check its spelling"
            )
            raise make_error(
                "unknown-variable",
                f"there is no {'output' if is_defuzzify else 'input'} {text.quote_excerpt(token)}",
                token,
                help_text,
            )
        existing_terms = set(imported.terms)  # A local variable may list its terms in both sections.
        for child in node.find_children("term"):
            with self.report.collect_errors():
                if (
                    term := read_term(child, self.code, inputs, self.is_fuzzylite, self.report)
                ) not in existing_terms:
                    imported.terms.append(term)
        for child in node.find_children("range"):
            _set_range(imported, child)
        for child in node.find_children("default"):
            for value in child.tokens[1:]:
                imported.update(
                    **{"holds_previous": True}
                    if value.text.upper() == "NC"
                    else {"default": text.parse_default(value)}
                )
        for child in node.find_children("setting"):
            self._read_variable_setting(imported, *child.tokens)

    def _read_variable_setting(
        self, imported: ImportedVariable, key: Span, value: Span, *extra_values: Span
    ) -> None:
        match key.text.upper():
            case "METHOD":
                imported.settings["defuzzifier"] = text.parse_operator(
                    value, name_tables.FCL_METHODS, "`METHOD`"
                )
            case "ACCU":
                imported.settings["aggregation"] = self._parse_accumulation(value)
            case "ENABLED":
                imported.is_enabled = text.parse_boolean(value)
            case "LOCK":
                locks = {
                    text.lookup_name(
                        token, {"RANGE": "range", "PREVIOUS": "value", "VALID": "value"}, "`LOCK`"
                    )
                    for token in (value, *extra_values)
                }
                imported.is_range_locked = "range" in locks
                imported.update(holds_previous=imported.variable.holds_previous or "value" in locks)
            case _:
                raise make_error(
                    "syntax", f"unexpected {text.quote_excerpt(key)}", key, "move it into a `RULEBLOCK`"
                )

    def _parse_accumulation(self, token: Span) -> OperatorCall | None:
        if token.text.upper() == "NSUM" and not self.is_fuzzylite:
            message = (
                "`NSUM` caps the sum at 1, as in jFuzzyLogic and fuzzylite; the standard scales it instead"
            )
            self.report.warn(
                "engines-differ",
                message,
                token,
                "write `BSUM` to cap it, or `SUM` for the standard's results",
            )
        return text.parse_operator(token, name_tables.FCL_SNORMS, "`ACCU`")

    def _read_rule_block(self, node: FclNode) -> None:
        keyword, *name = node.tokens
        block = ImportedBlock(" ".join(token.text for token in name), span=keyword)
        block.rules = [
            self._normalise_rule(rule) for child in node.find_children("rule") for rule in child.children
        ]
        for child in node.find_children("setting"):
            self._read_block_setting(block, *child.tokens[:2])
        self.system.blocks.append(block)

    def _read_block_setting(self, block: ImportedBlock, key: Span, value: Span) -> None:
        match keyword := key.text.upper():
            case "AND" | "OR":
                self._set_norm(block, keyword, value)
            case "ACT":
                block.settings["implication"] = text.parse_operator(value, name_tables.FCL_TNORMS, "`ACT`")
            case "ACCU":
                self._set_accumulation(block, self._parse_accumulation(value))
            case "ENABLED":
                block.is_enabled = text.parse_boolean(value)
            case _:
                raise make_error(
                    "syntax", f"unexpected {text.quote_excerpt(key)}", key, "move it into a `DEFUZZIFY`"
                )

    def _set_norm(self, block: ImportedBlock, keyword: str, value: Span) -> None:
        """Apply `AND : value` or `OR : value`. In jFuzzyLogic, either statement sets both operators."""
        norms = [("AND", "tnorm", name_tables.FCL_TNORMS), ("OR", "snorm", name_tables.FCL_SNORMS)]
        (_, kind, table), (other_keyword, other_kind, other_table) = norms[:: 1 if keyword == "AND" else -1]
        block.settings[kind] = text.parse_operator(value, table, f"`{keyword}`")
        paired_name = _PAIRED_NORMS[keyword].get(value.text.upper())
        if paired_name is None:
            return
        previous = block.settings.get(other_kind)
        if previous and previous.name != other_table[paired_name]:
            message = (
                f"`{keyword} : {value.text}` is not a standard pair with the `{other_keyword}` "
                f"that line {previous.span.line} sets"
            )
            if self.is_fuzzylite:
                self.report.note("engines-differ", f"{message}; both apply, as in fuzzylite", value)
            else:
                message += (
                    "; as in jFuzzyLogic, the last statement sets both, "
                    f"so `{other_keyword}` is `{paired_name}` "
                    "(fuzzylite applies each as written)"
                )
                help_text = "write MIN with MAX, PROD with ASUM, or BDIF with BSUM"
                self.report.warn("engines-differ", message, value, help_text)
        if not self.is_fuzzylite:
            block.settings[other_kind] = OperatorCall(name=other_table[paired_name], span=value)

    def _set_accumulation(self, block: ImportedBlock, call: OperatorCall | None) -> None:
        for name in (
            dict.fromkeys(c.variable for rule in block.rules for c in rule.conclusions) if call else ()
        ):
            output = self.system.variables.get(name)
            if (
                output
                and call
                and (previous := output.settings.setdefault("aggregation", call))
                and previous != call
            ):
                message = f"`{name}` has a different `ACCU` on line {previous.span.line}"
                raise make_error("unsupported", message, call.span, "give each output one `ACCU`")

    def _normalise_rule(self, rule: Rule) -> Rule:
        return transform_nodes(rule, Clause | Or, self._normalise_condition)

    def _normalise_condition(self, condition: Clause | Or) -> Condition:
        """Return `condition` with its variable spelled as declared. Warn if an `Or` depends on precedence."""
        if isinstance(condition, Clause):
            name = self.names.find(condition.variable)
            return condition if name in (None, condition.variable) else condition.copy_with(variable=name)
        if not self.is_fuzzylite and self._is_precedence_dependent(condition):
            message = "AND binds before OR here, as the standard says; jFuzzyLogic goes from left to right"
            self.report.warn(
                "engines-differ", message, condition.span, "add parentheses to specify the order"
            )
        return condition

    def _is_precedence_dependent(self, condition: Or) -> bool:
        """Return whether an unparenthesised AND follows an OR in `condition`."""
        return any(
            isinstance(operand, And) and "(" not in self.code[previous_operand.span.end : operand.span.start]
            for previous_operand, operand in pairwise(condition.operands)
        )

    def _merge_system(self) -> None:
        self.merged_system.blocks += self.system.blocks
        for name, imported in self.system.variables.items():
            if imported.variable.range is None and not (
                imported.variable.is_concluded and imported.has_value_terms
            ):
                imported.update(range=infer_range(imported.terms))
            previous = self.merged_system.variables.setdefault(name, imported)
            if previous is not imported and (previous != imported or imported.variable.is_concluded):
                message = (
                    f"`{name}` also belongs to another function block, on line {previous.variable.span.line}"
                )
                help_text = "put each function block in a file of its own"
                self.report.refuse("duplicate-variable", message, imported.variable.span, help_text)


def _set_range(imported: ImportedVariable, node: FclNode) -> None:
    keyword, *bounds = [token for token in node.tokens if token.text not in "()"]
    imported.set_range([text.parse_number(bound) for bound in bounds], keyword)


def _make_labels_unique(system: ImportedSystem) -> None:
    allocator = NameAllocator()
    system.rewrite_rules(
        lambda rule: [rule.copy_with(label=allocator.allocate(rule.label)) if rule.label else rule]
    )


def _apply_iec_semantics(system: ImportedSystem, report: FormatReport) -> None:
    for imported in system.variables.values():
        imported.set_setting("outside", "extend")
    for name, conclusions in system.group_conclusions().items():
        output = system.variables[name]
        if repeated := find_repeated_value(output, conclusions):
            message = (
                f"`ACCU` merges the rules that conclude one singleton of `{name}` before `COGS` weighs it, "
                "as in the standard; fuzzylite weighs each rule"
            )
            report.warn("engines-differ", message, repeated.span, "write `ACCU : SUM;` to weigh each rule")
        if output.variable.default is None and not output.variable.holds_previous:
            message = "where no rule fires and there is no `DEFAULT`, jFuzzyLogic keeps the previous value"
            report.note("engines-differ", message, output.variable.span, "write `DEFAULT := NC;` for that")
        if output.get_setting_name("aggregation"):
            continue
        output.set_setting("aggregation", "sum")
        if len(conclusions) > (len({c.term for c in conclusions}) if output.has_value_terms else 1):
            message = f"there is no `ACCU` for `{name}`, so its rules are summed, as in jFuzzyLogic"
            report.warn(
                "engines-differ", message, output.variable.span, "write `ACCU : MAX;` or `ACCU : SUM;`"
            )
    system.merge_equal_values()
