"""The support of each learned rule: the sum of its firing strengths over the training rows."""

import numpy as np

from fuzzydsl.engine import ExecutionMode, RuleStrength, compile_queries
from fuzzydsl.learning.fit.preparation import TrainingSample
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.transform import convert_to_inputs, transform_nodes
from fuzzydsl.model.variables import Variable

#: The number of firing strengths in memory at one time.
MAX_BATCH_CELLS = 4_000_000


def add_support_comments(structure: ResolvedRuleBase, sample: TrainingSample) -> RuleBase:
    """Return the rule base of `structure` with `support N rows` at the start of each rule's inline comment.

    Only the rows of `sample` in which the rule's target is known are counted. A support that the method
    stated is kept.
    """
    supports = iter(_compute_supports(structure, sample))

    def add_comment(rule: Rule) -> Rule:
        row_count = round(next(supports))
        if _has_support_comment(rule):
            return rule
        comment = f"# support {row_count} row{'s' * (row_count != 1)}"
        suffix = f"; {rule.inline_comment.lstrip('# ')}" if rule.inline_comment else ""
        return rule.copy_with(inline_comment=comment + suffix)

    return transform_nodes(structure.base, Rule, add_comment)


def _has_support_comment(rule: Rule) -> bool:
    return (rule.inline_comment or "").startswith("# support ")


def _compute_supports(structure: ResolvedRuleBase, sample: TrainingSample) -> list[float]:
    dataset, rules = sample.dataset, structure.rules
    known_masks = {name: ~np.isnan(y[sample.rows]) for name, y in dataset.targets.items()}
    for name in (names := list(known_masks)):  # The loop appends each target's private variables.
        private_names = [
            dependency
            for dependency in structure.dependencies[name]
            if dependency not in known_masks and dependency not in dataset.factors
        ]
        known_masks |= dict.fromkeys(private_names, known_masks[name])
        names += private_names
    all_rows = np.ones(len(sample.rows), dtype=bool)
    rule_masks = [known_masks.get(rule.conclusions[0].variable, all_rows) for rule in rules]
    supports = [
        0.0 if rule.condition else float(mask.sum()) for rule, mask in zip(rules, rule_masks, strict=True)
    ]
    queries = {
        index: RuleStrength(index)
        for index, rule in enumerate(rules)
        if rule.condition and rule.weight and not _has_support_comment(rule)
    }
    if not queries:
        return supports
    # The targets' values are not needed, and their curves would take most of the time.
    base = transform_nodes(
        convert_to_inputs(structure.base, set(dataset.factors)),
        Rule,
        lambda rule: rule.copy_with(
            conclusions=tuple(c for c in rule.conclusions if c.variable not in dataset.targets)
        ),
    )
    # A target `AS change` reads its previous row, which would make the engine evaluate one row at a time.
    base = transform_nodes(
        base,
        Variable,
        lambda variable: variable.copy_with(transform=None) if variable.name in dataset.targets else variable,
    )
    evaluator = compile_queries(
        ResolvedRuleBase(base, structure.registry), queries, ExecutionMode.REPRODUCIBLE
    )
    batch_size = max(MAX_BATCH_CELLS // len(queries), 256)
    for start in range(0, len(sample.rows), batch_size):
        batch = slice(start, start + batch_size)
        rows = sample.rows[batch]
        columns = {name: dataset.columns[name][rows] for name in evaluator.sources if name in dataset.columns}
        for index, strengths in evaluator.evaluate_columns(columns, len(rows)).items():
            supports[index] += float(np.nansum(strengths[rule_masks[index][batch]])) / rules[index].weight
    return supports
