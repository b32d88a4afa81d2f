"""Conversion of one score for each label into calibrated `POINTS` rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.fit.calibration import calibrate_scores
from fuzzydsl.learning.fit.target_model import TargetModel
from fuzzydsl.model.builder import RuleBaseBuilder, format_comment_lines
from fuzzydsl.model.formulas import NumberLiteral, VariableReference
from fuzzydsl.model.rounding import round_significant
from fuzzydsl.model.rulebase import Statement
from fuzzydsl.model.rules import Assignment, Clause, Rule
from fuzzydsl.model.settings import SETTING_KINDS
from fuzzydsl.model.statements import UseStatement
from fuzzydsl.model.terms import row_of_triangles
from fuzzydsl.model.variables import Variable

#: How far a label that occurs in no training row is below the best label of every row, in points.
ABSENT_LABEL_MARGIN = 10.0
#: How far a private score counts beyond its values in the training rows.
SCORE_MARGIN = 1.0


def convert_to_points(
    models: Sequence[TargetModel], scores: Sequence[Array], labels: Sequence[str], codes: Array
) -> list[TargetModel]:
    """Return the label `models` of one target with rules that conclude calibrated `POINTS`.

    `scores` are the models' (row_count,) values, and `codes` are the rows' indices into `labels`. Of two
    labels, only the second has a model, and the first keeps 0 points.
    """
    present_codes, row_codes = np.unique(codes.astype(np.intp), return_inverse=True)
    reference_count = len(present_codes) - len(models)
    matrix = np.column_stack([*[np.zeros(len(codes))] * reference_count, *scores])
    scales, offsets = calibrate_scores(matrix, row_codes, sum(len(m.base.rules) - 1 for m in models))
    offsets -= offsets[0] if reference_count else offsets.mean()
    statements = [
        _convert_sum(model, scale, offset)
        if _is_sum_of_constants(model)
        else _link_score(model, score, scale, offset)
        for model, score, scale, offset in zip(
            models, scores, scales[reference_count:], offsets[reference_count:], strict=True
        )
    ]
    absent_points = np.floor((matrix * scales + offsets).max(axis=1).min() - ABSENT_LABEL_MARGIN)
    statements[-1] += [
        Rule(
            conclusions=(Clause(variable=models[0].target, term=label, points=float(absent_points)),),
            comments=format_comment_lines(f"No training row has the label `{label}`."),
            blank_line_before=True,
        )
        for code, label in enumerate(labels)
        if code not in present_codes
    ]
    return [
        model._replace(result=replace(model.result, statements=model_statements))
        for model, model_statements in zip(models, statements, strict=True)
    ]


def _is_sum_of_constants(model: TargetModel) -> bool:
    """Return whether the score of `model` is the sum of strength times a constant over all its rules."""
    base, name = model.base, model.problem.target.name
    conclusions = [conclusion for rule in base.rules for conclusion in rule.conclusions]
    constants = [
        conclusion
        for conclusion in conclusions
        if isinstance(conclusion, Assignment)
        and conclusion.variable == name
        and isinstance(conclusion.formula, NumberLiteral)
    ]
    is_mean = len(base.rules) == 1 and base.rules[0].condition is None and base.rules[0].weight == 1
    return len(constants) == len(conclusions) == len(base.rules) and (is_mean or model.is_sum)


def _convert_sum(model: TargetModel, scale: float, offset: float) -> list[Statement]:
    """Return the statements of `model`, with `scale` times each constant as points, plus `offset`."""
    statements: list[Statement] = []
    remaining_offset = offset
    for statement in model.result.statements:
        match statement:
            case Rule(conclusions=(Assignment(formula=NumberLiteral(value=value), operator=operator),)):
                points = scale * (-value if operator == "-=" else value)
                if statement.condition is None and statement.weight == 1:
                    points, remaining_offset = points + remaining_offset, 0.0
                statements.append(statement.copy_with(conclusions=(_make_points_clause(model, points),)))
            case UseStatement(settings=settings):
                kept = tuple(setting for setting in settings if SETTING_KINDS[setting.kind].scope != "output")
                statements.append(statement.copy_with(settings=kept))
            case Variable(name=model.problem.target.name):
                pass
            case _:
                statements.append(statement)
    if remaining_offset:
        statements.append(Rule(conclusions=(_make_points_clause(model, remaining_offset),)))
    return statements


def _link_score(model: TargetModel, score: Array, scale: float, offset: float) -> list[Statement]:
    """Return the statements of `model`, and three rules that give `scale` × score + `offset` points.

    The rules are linear over the training values in `score` and `SCORE_MARGIN` beyond, so no two labels tie.
    """
    name, builder = model.problem.target.name, RuleBaseBuilder.from_statements(model.result.statements)
    if name not in {variable.name for variable in model.base.variables}:
        builder.declare_variable(model.problem.target)
    low, high = round(min(score.min(), 0) - SCORE_MARGIN), round(max(score.max(), 1) + SCORE_MARGIN)
    source = name
    if builder.get_variable(name).terms:  # The range of a score with terms also determines its value.
        builder.reserve_names(model.problem.reserved_names)
        source = builder.declare_formula(f"{name}_score", VariableReference(name=name))
    builder.update_variable(source, range=(float(low), float(high)), is_clipped=False)
    low_clause, _, high_clause = builder.terms(source, row_of_triangles([low, 0.5, high]))
    builder.start_rule_group(f"The points of `{model.label}` rise in proportion to `{name}`.")
    builder.rule([], _make_points_clause(model, scale * 0.5 + offset))
    builder.rule([low_clause], _make_points_clause(model, scale * (low - 0.5)))
    builder.rule([high_clause], _make_points_clause(model, scale * (high - 0.5)))
    return builder.statements


def _make_points_clause(model: TargetModel, points: float) -> Clause:
    rounded_points = round(float(points), 2) + 0.0 or round_significant(points, 1) * (abs(points) > 1e-6)
    return Clause(variable=model.target, term=str(model.label), points=rounded_points + 0.0)
