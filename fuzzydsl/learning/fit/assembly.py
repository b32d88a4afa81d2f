"""Assembly of the models of all targets and labels into one rule base."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.fit.dataset import list_rule_inputs
from fuzzydsl.learning.fit.formulas import compile_variables, get_max_lag, list_variable_formulas
from fuzzydsl.learning.fit.points import convert_to_points
from fuzzydsl.learning.fit.preparation import TrainingSample
from fuzzydsl.learning.fit.target_model import TargetModel, clip_target
from fuzzydsl.learning.fit.term_naming import merge_terms
from fuzzydsl.model.formulas import iter_references
from fuzzydsl.model.resolution import resolve
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.model.rules import Clause, Rule, is_additive_conclusion, iter_clauses
from fuzzydsl.model.settings import SETTING_KINDS
from fuzzydsl.model.statements import BlockHeader, UseSetting, UseStatement
from fuzzydsl.model.transform import convert_to_inputs, transform_nodes
from fuzzydsl.model.variables import Term, Variable


def assemble_statements(sample: TrainingSample, models: Sequence[TargetModel]) -> list[Statement]:
    """Return the declarations from `sample` that the rules need, then a block for each of `models`.

    Numeric targets are clipped, and the scores of labels become calibrated points.
    """
    final_models: list[TargetModel] = []
    for target, declaration in ((name, sample.dataset.variables[name]) for name in sample.dataset.targets):
        target_models = [clip_target(model, declaration.range) for model in models if model.target == target]
        if target_models and target_models[0].label is not None:
            codes = sample.dataset.targets[target][sample.rows]
            scores = [_evaluate_score(model, sample) for model in target_models]
            target_models = convert_to_points(
                target_models, scores, declaration.labels, codes[~np.isnan(codes)]
            )
        final_models += target_models
    return _merge_models(sample, final_models, list(sample.dataset.targets))


def _evaluate_score(model: TargetModel, sample: TrainingSample) -> Array:
    """Return the score of the label of `model` in its training rows, which come from `sample`."""
    problem, dataset = model.problem, sample.dataset
    base = RuleBase.model_construct(statements=tuple(_merge_models(sample, [model], [], rename_terms=False)))
    name = problem.target.name
    base = transform_nodes(base, Variable, lambda v: v.copy_with(role="output") if v.name == name else v)
    structure = resolve(convert_to_inputs(base, set(dataset.factors)), dataset.registry)
    rows = sample.rows[~np.isnan(dataset.targets[model.target][sample.rows])]
    columns = {variable.name: dataset.columns[variable.name][rows] for variable in structure.inputs}
    score = compile_variables(structure, [name]).evaluate_columns(columns, len(rows))[name]
    return np.where(np.isfinite(score), score, problem.y.mean())


def _merge_models(
    sample: TrainingSample, models: Sequence[TargetModel], targets: Sequence[str], rename_terms: bool = True
) -> list[Statement]:
    """Return the statements of `models`, declaring `targets` too. `rename_terms` names terms by position."""
    merger = _DeclarationMerger(sample, models, rename_terms)
    blocks: list[Statement] = [*_collect_system_settings(models)]
    for model in models:
        rules = merger.rewrite_rules(model)
        blocks += [BlockHeader(name=model.problem.target.name), *_scope_settings(model, rules), *rules]
    rules = [statement for statement in blocks if isinstance(statement, Rule)]
    return [*merger.list_required_variables(rules, targets), *blocks]


class _DeclarationMerger:
    """The variables of `models` and `sample`, each with one set of the terms that rules use."""

    def __init__(self, sample: TrainingSample, models: Sequence[TargetModel], rename_terms: bool) -> None:
        self._sample_variables, self._variables = sample.variables, dict(sample.variables)
        used_terms: dict[str, dict[Term, None]] = {}
        columns: dict[str, Array] = {}
        for model in models:
            variables, problem = self._get_model_variables(model), model.problem
            self._variables |= {
                variable.name: variable for variable in [problem.target, *model.base.variables]
            }
            references = {
                (clause.variable, clause.term)
                for rule in model.base.rules
                for clause in [*iter_clauses(rule.condition), *rule.conclusions]
                if isinstance(clause, Clause)
            }
            for name in dict(references).keys() & variables.keys():
                terms = (term for term in variables[name].terms if (name, term.name) in references)
                used_terms.setdefault(name, {}).update(dict.fromkeys(terms))
            if rename_terms:
                columns |= zip((factor.name for factor in problem.factors), problem.values.T, strict=True)
                if variables[problem.target.name].transform == problem.target.transform:
                    columns[problem.target.name] = problem.y
        self._merged_terms = {
            name: merge_terms(
                list(terms),
                sample.variables[name].terms if name in sample.variables else (),
                columns.get(name),
                sample.dataset.registry,
                self._variables[name].is_concluded,
            )
            for name, terms in used_terms.items()
        }

    def _get_model_variables(self, model: TargetModel) -> dict[str, Variable]:
        return self._sample_variables | {v.name: v for v in [model.problem.target, *model.base.variables]}

    def rewrite_rules(self, model: TargetModel) -> list[Rule]:
        """Return the rules of `model` with the names of the merged terms."""
        variables = self._get_model_variables(model)
        new_names = {
            (name, term.name): merged[term].name
            for name, merged in self._merged_terms.items()
            if name in variables
            for term in variables[name].terms
            if term in merged and merged[term].name != term.name
        }

        def rename_term(clause: Clause) -> Clause:
            new_name = new_names.get((clause.variable, clause.term))
            return clause if new_name is None else clause.copy_with(term=new_name)

        return list((transform_nodes(model.base, Clause, rename_term) if new_names else model.base).rules)

    def list_required_variables(self, rules: Sequence[Rule], targets: Sequence[str]) -> list[Variable]:
        """Return the variables of `rules` and `targets`: inputs in table order, private ones, outputs."""
        names = [*targets, *(c.variable for rule in rules for c in rule.conclusions)]
        names += [name for rule in rules for name in list_rule_inputs(rule)]
        required: dict[str, Variable] = {}
        for name in names:  # The loop appends the references of each formula.
            if name in self._variables and name not in required:
                required[name] = self._attach_terms(name)
                names += [
                    reference.name
                    for formula in list_variable_formulas(required[name])
                    for reference, _ in iter_references(formula)
                ]
        required |= _remove_lagged_input_defaults(
            required, {name for rule in rules for name in list_rule_inputs(rule)}
        )
        order = {name: index for index, name in enumerate([*self._variables, *targets])}
        roles = ["input", "let", "output"]
        return sorted(required.values(), key=lambda v: (roles.index(v.role), order[v.name]))

    def _attach_terms(self, name: str) -> Variable:
        variable = self._variables[name]
        terms = tuple(dict.fromkeys(self._merged_terms.get(name, {}).values()))
        uniform_count = (
            variable.even_term_count
            if terms[: variable.even_term_count] == variable.terms[: variable.even_term_count]
            else 0
        )
        return variable.copy_with(
            terms=terms, even_term_count=uniform_count if terms else 0, blank_line_before=False
        )


def _remove_lagged_input_defaults(
    variables: Mapping[str, Variable], rule_inputs: set[str]
) -> dict[str, Variable]:
    """Return, without their defaults, the inputs that only lagged formulas with defaults read.

    The median of a series is a poor estimate of any one row, so the formula's default applies instead.
    """
    lagged_inputs = {
        reference.name
        for variable in variables.values()
        if variable.formula and variable.default is not None and get_max_lag(variable.formula, variables)
        for reference, _ in iter_references(variable.formula)
    }
    other_formula_inputs = {
        r.name
        for v in variables.values()
        if v.formula and v.default is None
        for r, _ in iter_references(v.formula)
    }
    return {
        n: variables[n].copy_with(default=None)
        for n in lagged_inputs - rule_inputs - other_formula_inputs
        if variables[n].role == "input"
    }


def _collect_system_settings(models: Sequence[TargetModel]) -> list[UseStatement]:
    """Return one `USE` for each distinct setting of `models` that cannot be scoped, such as the negation."""
    settings = dict.fromkeys(s for model in models for use in model.base.uses for s in use.settings)
    return [UseStatement(settings=(setting,)) for setting in settings if not _is_scopable(setting)]


def _is_scopable(setting: UseSetting) -> bool:
    return SETTING_KINDS[setting.kind].scope != "system"


def _scope_settings(model: TargetModel, rules: Sequence[Rule]) -> Iterator[UseStatement]:
    """Return the settings of `model`, scoped to its block and outputs to override any configuration."""
    name = model.problem.target.name
    uses = [use.copy_with(settings=tuple(filter(_is_scopable, use.settings))) for use in model.base.uses]
    unscoped_settings = [setting for use in uses if use.scope is None for setting in use.settings]
    scopes: dict[str, dict[str, UseSetting]] = {
        name: {setting.kind: setting for setting in unscoped_settings}
    }
    conclusions = [conclusion for rule in rules for conclusion in rule.conclusions]
    additive_names = {conclusion.variable for conclusion in conclusions if is_additive_conclusion(conclusion)}
    for output_name in dict.fromkeys(c.variable for c in conclusions if c.variable not in additive_names):
        scopes.setdefault(
            output_name, {s.kind: s for s in unscoped_settings if SETTING_KINDS[s.kind].scope == "output"}
        )
    for use in uses:
        scopes.setdefault(use.scope or name, {}).update({setting.kind: setting for setting in use.settings})
    return (
        UseStatement(settings=tuple(settings.values()), scope=scope)
        for scope, settings in scopes.items()
        if settings
    )
