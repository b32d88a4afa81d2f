"""The explanation of one row, and its text and JSON renderings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from fuzzydsl.analysis.linguistic_approximation import DecodedValue, format_value, format_with_unit
from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.language.printer import print_rule
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_count
from fuzzydsl.serialisation import to_json_object

MAX_DISPLAYED_RULES = 12
MAX_DISPLAYED_TERMS = 8


class FiredRule(NamedTuple):
    """The effect of one rule on one variable."""

    #: The index in `system.rules`.
    rule_index: int
    rule: Rule
    #: The firing strength, including the rule's weight.
    strength: float
    #: The fraction of the result that is attributed to the rule. The shares for a variable sum to 1.
    share: float
    #: The crisp value or the `POINTS` of the consequent, or None if it has neither. `-=` makes it negative.
    proposal: float | None = None
    #: The additive term of the rule, or None unless the result or the score is a sum.
    contribution: float | None = None
    #: The label to whose score `contribution` is added, or None without `POINTS`.
    scored_label: str | None = None

    @property
    def text(self) -> str:
        """The rule in rule-file syntax."""
        return print_rule(self.rule)

    @property
    def line(self) -> int | None:
        """The source line, or None if the rule was not parsed from text."""
        return self.rule.span.line if self.rule.span else None

    def as_json(self) -> dict[str, Any]:
        """Return the rule's object in the output of `explain --json`."""
        numeric_fields = {
            name: getattr(self, name) for name in ("strength", "share", "proposal", "contribution")
        }
        score_fields = {} if self.scored_label is None else {"scored_label": self.scored_label}
        return {
            "text": self.text,
            "label": self.rule.label,
            "line": self.line,
            **numeric_fields,
            **score_fields,
        }


class AggregatedSet(NamedTuple):
    """The fuzzy set that is defuzzified, as a polyline over the variable's range."""

    x: Array
    degree: Array


@dataclass(frozen=True)
class VariableExplanation:
    """The value and membership degrees of an input or of a variable with a formula."""

    variable: Variable
    #: A number, a label, or None if the value is missing. A default that was applied is included.
    value: DecodedValue
    #: Where the terms were evaluated: clipped to the range, on the scale of `AS`. None if a label or missing.
    position: float | None
    #: The degree of each term or label. For a qualitative output, each label's support or probability.
    degrees: dict[str, float]

    @property
    def name(self) -> str:
        """The name of the variable."""
        return self.variable.name

    def as_json(self) -> dict[str, Any]:
        """Return the variable's object in the output of `explain --json`."""
        return {"value": self.value, "unit": self.variable.unit, "degrees": self.degrees}


@dataclass(frozen=True)
class InferenceExplanation(VariableExplanation):
    """The value of a variable that rules conclude, with the rules that fired."""

    words: str | None
    #: Sorted by descending share.
    rules: tuple[FiredRule, ...]
    #: None unless the consequents are fuzzy sets that are aggregated.
    aggregated: AggregatedSet | None
    #: The score of each label, whose softmax is `degrees`. None without `POINTS`, and empty without a result.
    scores: dict[str, float] | None = None

    @property
    def unclipped_sum(self) -> float | None:
        """The sum of the rules' contributions if `CLIPPED` changed it, and otherwise None."""
        contributions = [rule.contribution for rule in self.rules if rule.contribution is not None]
        if not (contributions and self.variable.is_clipped and self.variable.range):
            return None
        (low, high), total = self.variable.range, sum(contributions)
        return total if total < low or total > high else None

    def as_json(self) -> dict[str, Any]:
        """Return the variable's JSON object, with its linguistic approximation and fired rules."""
        fields = {"words": self.words, "rules": [rule.as_json() for rule in self.rules]}
        score_fields = {} if self.scores is None else {"scores": self.scores, "probabilities": self.degrees}
        clipping_fields = {"unclipped_sum": self.unclipped_sum} if self.variable.is_clipped else {}
        return super().as_json() | fields | score_fields | clipping_fields


@dataclass(frozen=True, repr=False)
class Explanation:
    """The inference for one row. `explanation["tip"]` is the explanation of one variable."""

    inputs: dict[str, VariableExplanation]
    #: The `LET` variables and the outputs, in dependency order.
    steps: dict[str, VariableExplanation]
    #: The row's diagnostics, such as an applied default, an out-of-range value or an uncovered output.
    notes: tuple[Diagnostic, ...]

    @property
    def inferences(self) -> dict[str, InferenceExplanation]:
        """The steps that rules conclude, private ones included."""
        return {name: step for name, step in self.steps.items() if isinstance(step, InferenceExplanation)}

    @property
    def outputs(self) -> dict[str, InferenceExplanation]:
        """The inferences of the output variables, by name."""
        return {name: step for name, step in self.inferences.items() if step.variable.role == "output"}

    def __getitem__(self, name: str) -> VariableExplanation:
        return self.inputs.get(name) or self.steps[name]

    def as_json(self) -> dict[str, Any]:
        """Return the strict JSON object that `explain --json` prints."""

        def serialise_role(role: str) -> dict[str, Any]:
            variables = (self.inputs | self.steps).items()
            return {name: entry.as_json() for name, entry in variables if entry.variable.role == role}

        diagnostics = [diagnostic.as_json() for diagnostic in self.notes]
        return to_json_object(
            {
                "inputs": serialise_role("input"),
                "private": serialise_role("let"),
                "outputs": serialise_role("output"),
                "notes": diagnostics,
            }
        )

    def render_text(self, max_rule_count: int | None = MAX_DISPLAYED_RULES) -> str:
        """Return the text for a terminal, with at most `max_rule_count` rules per variable."""
        paragraphs, variables = [], list(self.inputs.values())
        for step in self.steps.values():
            if isinstance(step, InferenceExplanation):
                paragraphs += [_format_variables(variables), _format_inference(step, max_rule_count)]
                variables = []
            else:
                variables.append(step)
        paragraphs += [
            _format_variables(variables),
            [f"note: {diagnostic.message}" for diagnostic in self.notes],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def __repr__(self) -> str:
        return self.render_text()


def _format_variables(variables: list[VariableExplanation]) -> list[str]:
    equations = [_format_equation(entry) for entry in variables]
    width = max(map(len, equations), default=0)
    return [
        f"{equation:{width}}   {'' if entry.variable.labels else _format_degrees(entry)}".rstrip()
        for equation, entry in zip(equations, variables, strict=True)
    ]


def _format_equation(entry: VariableExplanation) -> str:
    if entry.value is None:
        return f"{entry.name} has no value"
    return f"{entry.name} = {format_with_unit(entry.variable, entry.value, 6)}"


def _format_degrees(entry: VariableExplanation) -> str:
    displayed_degrees = entry.degrees
    if len(displayed_degrees) > MAX_DISPLAYED_TERMS:
        top_terms = sorted(displayed_degrees, key=lambda term: -displayed_degrees[term])[:MAX_DISPLAYED_TERMS]
        displayed_degrees = {
            term: degree for term, degree in displayed_degrees.items() if term in top_terms and degree > 0
        }
    degree_list = ", ".join(f"{term} {format_value(degree, 3)}" for term, degree in displayed_degrees.items())
    return degree_list + ", ..." * (
        len(displayed_degrees) < sum(degree > 0 for degree in entry.degrees.values())
    )


def _format_inference(inference: InferenceExplanation, max_rule_count: int | None) -> list[str]:
    words = f": {inference.words}" if inference.words and not inference.variable.labels else ""
    degrees = f"   ({_format_degrees(inference)})" if inference.degrees else ""
    lines = [_format_equation(inference) + words + degrees]
    if inference.scores:
        top_labels = sorted(inference.scores.items(), key=lambda entry: -entry[1])[:MAX_DISPLAYED_TERMS]
        score_list = ", ".join(f"{label} {format_value(score)}" for label, score in top_labels)
        lines.append(f"  scores: {score_list}{', ...' * (len(top_labels) < len(inference.scores))}")
    displayed_rules = inference.rules[:max_rule_count]
    if displayed_rules:
        lines += _format_rule_table(displayed_rules)
    if omitted_rules := inference.rules[len(displayed_rules) :]:
        omitted_share = _format_percentage(sum(rule.share for rule in omitted_rules))
        lines.append(
            f"  ... and {format_count(len(omitted_rules), 'more rule')}, with {omitted_share} of the result"
        )
    if inference.unclipped_sum is not None:
        lines.append(f"  the sum, {format_value(inference.unclipped_sum)}, is clipped to the range")
    return lines


def _format_rule_table(rules: tuple[FiredRule, ...]) -> Iterator[str]:
    columns = {
        "share": [_format_percentage(rule.share) for rule in rules],
        "strength": [format_value(rule.strength, 3) for rule in rules],
    }
    if rules[0].proposal is not None and rules[0].scored_label is None:
        columns["proposes"] = [format_value(rule.proposal) for rule in rules]
    if rules[0].contribution is not None:
        columns["adds"] = [format_value(rule.contribution) for rule in rules]
    if rules[0].scored_label is not None:
        columns["to"] = [str(rule.scored_label) for rule in rules]
    if any(rule.line for rule in rules):
        columns["line"] = [str(rule.line or "") for rule in rules]
    cells = [[title, *column] for title, column in columns.items()]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    texts = [("" if fired.rule.label is None else f"{fired.rule.label}: ") + fired.text for fired in rules]
    return ("  " + "  ".join(row) for row in zip(*aligned, ["rule", *texts], strict=True))


def _format_percentage(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
