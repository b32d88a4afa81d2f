"""Warnings for the constructs of a file that real engines evaluate differently."""

from collections.abc import Iterable

import numpy as np

from fuzzydsl.plugin_api import Clause, FormatReport, Term, TermShape, iter_clauses
from fuzzydsl_builtin.formats.reading.imported_system import (
    ImportedSystem,
    ImportedVariable,
    build_shape,
    get_clause_conclusions,
)

#: fuzzylite 6 drops a rule whose firing strength is below this threshold.
MIN_FIRING_STRENGTH = 1e-6
#: The monotone shapes that fuzzylite 6 inverts incorrectly.
_MISINVERTED_SHAPES = ("sigmoid", "s_shape", "z_shape", "concave")


def find_repeated_value(output: ImportedVariable, conclusions: Iterable[Clause]) -> Clause | None:
    """Return the first of `conclusions` that repeats a value, if the aggregation of `output` merges them."""
    if not output.has_value_terms or output.get_setting_name("aggregation") in (None, "sum"):
        return None
    values = {term.name: (term.shape, term.formula) for term in output.terms}
    seen_values = set()
    for conclusion in conclusions:
        value = values.get(conclusion.term, conclusion.term)
        if value in seen_values:
            return conclusion
        seen_values.add(value)
    return None


def warn_fis_differences(system: ImportedSystem, dialect: str, report: FormatReport) -> None:
    """Warn where MATLAB, Octave and fuzzylite differ on `system`, which is read as `dialect`."""
    tool = {"matlab": "MATLAB", "octave": "Octave", "fuzzylite": "fuzzylite"}[dialect]

    def warn(difference: str, clause: Clause | None, help_text: str) -> None:
        if clause:
            report.warn(
                "engines-differ", f"{difference}; this file is read as {tool}'s", clause.span, help_text
            )

    conclusions = [clause for rule in system.rules for clause in get_clause_conclusions(rule)]
    antecedents = [clause for rule in system.rules for clause in iter_clauses(rule.condition)]
    warn(
        "the hedge `.3` (extremely) is a cube in Octave, and a different curve in fuzzylite",
        next((clause for clause in antecedents + conclusions if "extremely" in clause.modifiers), None),
        "define the modified set as a term",
    )
    warn(
        "NOT or a hedge in a consequent modifies the set in MATLAB and Octave, "
        "and the firing strength in fuzzylite",
        next((clause for clause in conclusions if clause.modifiers), None),
        "define the modified set as a term",
    )
    for name, output_conclusions in system.group_conclusions().items():
        warn(
            f"`AggMethod` merges the rules that conclude one value of `{name}` in Octave, "
            "and MATLAB and fuzzylite 6 count every rule",
            find_repeated_value(system.variables[name], output_conclusions),
            "write `AggMethod='sum'` to count every rule in all tools",
        )
    _warn_unused_sugeno_output(system, report)


def _warn_unused_sugeno_output(system: ImportedSystem, report: FormatReport) -> None:
    conclusions = system.group_conclusions()
    averaged_names = [
        output.name
        for output in system.concluded_variables
        if output.get_setting_name("defuzzifier") == "weighted_average" and conclusions[output.name]
    ]
    for rule in system.rules if len(conclusions) > 1 else ():
        concluded_names = {conclusion.variable for conclusion in rule.conclusions}
        if unused_name := next((name for name in averaged_names if name not in concluded_names), None):
            message = (
                f"this Sugeno rule has 0 for the output `{unused_name}`, "
                "so it is excluded from that weighted "
                "average, as in Octave; MathWorks' C engine counts its strength in the denominator"
            )
            report.warn("engines-differ", message, rule.span, "give every rule a term of each output")
            return


def warn_fuzzylite_differences(system: ImportedSystem, report: FormatReport) -> None:
    """Warn where fuzzylite 6 and pyfuzzylite 8 differ on the terms, defuzzifiers or weights of `system`."""
    for name, conclusions in system.group_conclusions().items():
        output, term_names = system.variables[name], {conclusion.term for conclusion in conclusions}
        terms = [term for term in output.terms if term.name in term_names]
        _warn_separate_plateaus(output, terms, report)
        if output.get_setting_name("defuzzifier") in ("tsukamoto", "tsukamoto_sum"):
            _warn_misinverted_term(terms, report)
    _warn_weak_rules(system, report)


def _warn_misinverted_term(terms: list[Term], report: FormatReport) -> None:
    for term in terms:
        if term.shape and term.shape.name in _MISINVERTED_SHAPES:
            message = (
                f"the Tsukamoto term `{term.name}` ({term.shape.name}) is inverted exactly, "
                "as in pyfuzzylite 8; fuzzylite 6 inverts it incorrectly"
            )
            report.warn("engines-differ", message, term.span, "use a `Ramp` for equal results in both")
            return


def _warn_separate_plateaus(output: ImportedVariable, terms: list[Term], report: FormatReport) -> None:
    defuzzifier, value_range = output.settings.get("defuzzifier"), output.variable.range
    if not defuzzifier or not value_range or defuzzifier.name not in ("mean_of_maxima", "bisector"):
        return
    is_bisector = defuzzifier.name == "bisector"
    intervals = [
        interval
        for shape in filter(None, map(build_shape, terms))
        for interval in _find_intervals(shape, value_range, use_support=is_bisector)
    ]
    if intervals and max(start for start, _ in intervals) > min(end for _, end in intervals):
        difference = (
            "separate plateaus of equal area, the bisector is the middle of the gap, as in pyfuzzylite 8; "
            "fuzzylite 6 returns another point of the gap"
            if is_bisector
            else "separate plateaus of equal height, the mean of maxima covers all of them, "
            "as in pyfuzzylite 8; fuzzylite 6 uses only the first"
        )
        message = f"`{defuzzifier.span.text}`: where `{output.name}` has {difference}"
        report.warn("engines-differ", message, defuzzifier.span, "use `Centroid` for equal results in both")


def _find_intervals(
    shape: TermShape, value_range: tuple[float, float], *, use_support: bool
) -> list[tuple[float, float]]:
    """Return the intervals within `value_range` where `shape` is maximal, or positive if `use_support`."""
    with np.errstate(all="ignore"):
        x, degrees = shape.sample_degrees(*value_range)
    is_inside = degrees > 0
    if not use_support:
        is_inside &= degrees >= degrees.max() * (1 - 1e-12)
    starts, stops = np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2).T
    # A support extends to the adjacent samples of degree 0, so that touching terms have no gap.
    margin = int(use_support)
    return list(
        zip(x.take(starts - margin, mode="clip"), x.take(stops - 1 + margin, mode="clip"), strict=True)
    )


def _warn_weak_rules(system: ImportedSystem, report: FormatReport) -> None:
    difference = "fuzzylite 6 drops rules weaker than 1e-6; here they count, as in pyfuzzylite 8"
    if rule := next((rule for rule in system.rules if 0 < rule.weight < MIN_FIRING_STRENGTH), None):
        message = f"this rule has the weight {rule.weight:g}, and {difference}"
        report.warn("engines-differ", message, rule.span, "increase the weight, or remove the rule")
    for variable in system.inputs:
        if _has_weak_region(variable) and any(
            clause.variable == variable.name
            for rule in system.rules
            for clause in iter_clauses(rule.condition)
        ):
            message = f"all terms of `{variable.name}` are below 1e-6 in part of its range, and {difference}"
            report.warn("engines-differ", message, variable.variable.span, "widen the terms")
            return
    report.note("engines-differ", difference)


def _has_weak_region(variable: ImportedVariable) -> bool:
    """Return whether the highest degree of `variable` is in (0, `MINIMUM_STRENGTH`) on an interval."""
    if variable.variable.range is None:
        return False
    with np.errstate(all="ignore"):
        x = np.linspace(*variable.variable.range, 257)
    max_degrees = np.zeros_like(x)
    for shape in filter(None, map(build_shape, variable.terms)):
        max_degrees = np.maximum(max_degrees, shape(x))
    is_weak = (max_degrees > 0) & (max_degrees < MIN_FIRING_STRENGTH)
    return bool((is_weak[:-1] & is_weak[1:]).any())
