"""Flags for the exceptional rows of an evaluation, and their diagnostics."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzydsl.arrays import Indices
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.engine.executor import FlagBits
from fuzzydsl.engine.lowering.context import RowCase
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_count, format_label

MAX_LISTED_ROWS = 8


@dataclass(frozen=True)
class RowFlags:
    """The bit mask of the rows in which `case` applies to `variable`."""

    variable: Variable
    case: RowCase
    #: A bit for each row, the first row in the lowest bit.
    bits: FlagBits

    @cached_property
    def row_count(self) -> int:
        return int(np.bitwise_count(self.bits).sum())

    @property
    def row_indices(self) -> Indices:
        """The zero-based indices of the flagged rows."""
        return self.find_first_rows(len(self.bits))

    def find_first_rows(self, min_count: int) -> Indices:
        """Return the indices of at least the first `min_count` flagged rows, or of all if there are fewer."""
        nonzero_bytes = np.flatnonzero(self.bits)[:min_count]
        byte, bit = np.nonzero(np.unpackbits(self.bits[nonzero_bytes, None], axis=1, bitorder="little"))
        return 8 * nonzero_bytes[byte] + bit


class RowDiagnosticCollector:
    """An accumulator of row flags for `rule_base` over the batches of a table, in bounded memory."""

    def __init__(self, rule_base: ResolvedRuleBase) -> None:
        self._structure = rule_base
        self._totals: dict[tuple[str, RowCase], tuple[int, list[str]]] = {}

    def add(self, row_flags: Iterable[RowFlags], format_row: Callable[[int], object] | None) -> None:
        """Accumulate `row_flags`. `format_row` maps an index to the user's row number; None for a scalar."""
        for flags in row_flags:
            row_count, row_labels = self._totals.get((flags.variable.name, flags.case), (0, []))
            if format_row:
                row_labels += [
                    str(format_row(int(row)))
                    for row in flags.find_first_rows(MAX_LISTED_ROWS)[: MAX_LISTED_ROWS - len(row_labels)]
                ]
            self._totals[flags.variable.name, flags.case] = row_count + flags.row_count, row_labels

    def make_diagnostics(self) -> list[Diagnostic]:
        """Return one diagnostic for each variable and case that was flagged."""
        return [self._make_diagnostic(name, case, *totals) for (name, case), totals in self._totals.items()]

    def _make_diagnostic(self, name: str, case: RowCase, row_count: int, row_labels: list[str]) -> Diagnostic:
        variable = self._structure.variables[name]
        row_list = ", ".join(row_labels) + (", ..." if row_count > len(row_labels) else "")
        location = (
            ""
            if not row_labels
            else f" in row {row_list}"
            if row_count == 1
            else f" in {format_count(row_count, 'row')} ({row_list})"
        )
        range_text = "[{:g}, {:g}]".format(*variable.range) if variable.range else ""
        problem = {
            "missing": f"`{name}` is missing",
            "unknown": f"`{name}` is none of its labels",
            "outside": f"`{name}` is outside {range_text}",
            "early": f"`{name}` lacks an earlier value that it needs",
            "unfired": f"no rule fires for `{name}`",
            "undefined": f"`{name}` is undefined or infinite",
            "tied": f"labels of `{name}` tie at full strength",
        }[case]
        if case == "outside" and self._structure.get_keyword_setting("outside", name) == "error":
            help_text = "correct the value, widen the range, or remove `USE outside = error`"
            return Diagnostic(case, problem + location, variable.find_token_span(name), help_text)
        message = f"{problem}{location}{self._describe_consequence(variable, case)}"
        return Diagnostic(
            case,
            message,
            severity="warning",
            details={"variable": name, "count": row_count, "rows": row_labels},
        )

    def _describe_consequence(self, variable: Variable, case: RowCase) -> str:
        if case == "outside":
            return "; its terms were read at the nearest end" * (
                self._structure.get_keyword_setting("outside", variable.name) == "nearest"
            )
        if case == "tied":
            return "; the first declared one was chosen, and `fuzzydsl check` names the rules"
        if case == "undefined" or (case == "early" and variable.is_concluded):
            return ""
        if variable.holds_previous:
            return "; its previous value was held"
        if variable.default is not None:
            return f"; its default, {format_label(variable.default)}, was used"
        return (
            "; it has no value there"
            if variable.is_concluded
            else "; what depends on it could not be computed"
        )
