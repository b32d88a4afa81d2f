"""Selection of the parameters to tune, from the settings `tune.only` and `tune.freeze`."""

from collections.abc import Mapping

from fuzzydsl.config import Config
from fuzzydsl.diagnostics import make_error
from fuzzydsl.learning.optimisation.space import Extent, ParameterSpace
from fuzzydsl.model.parameters import TunableParameter, iter_parameters
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import NameIndex

PARAMETER_KINDS = ("terms", "weights", "relaxed", "constants")


def make_parameter_space(
    structure: ResolvedRuleBase, outputs: list[str], extents: Mapping[str, Extent], config: Config
) -> ParameterSpace:
    """Return the space of the parameters of `structure` that `config` selects and that affect `outputs`.

    `extents` has the observed minimum and maximum of variables that declare no range.
    """
    space = ParameterSpace(
        structure, select_parameters(structure, outputs, config), extents, config.tune.leave_range
    )
    if not space.addresses:
        raise make_error(
            "nothing-to-tune",
            "no parameter is free to change",
            help="remove entries from `tune.freeze`, or add entries to `tune.only`",
        )
    return space


def select_parameters(
    structure: ResolvedRuleBase, targets: list[str], config: Config
) -> list[TunableParameter]:
    """Return the parameters of `structure` that `config` selects and that can affect one of `targets`."""
    blocks, dependencies = structure.base.rule_blocks, _find_dependencies(structure, targets)
    rule_indices = {
        consequent.rule_index for name in dependencies for consequent in structure.consequents.get(name, [])
    }
    used_terms = {(c.variable, c.term) for c in structure.iter_condition_clauses()}
    used_terms |= {(c.variable, getattr(c, "term", "")) for rule in structure.rules for c in rule.conclusions}

    def list_selectors(parameter: TunableParameter) -> set[str | None]:
        _, owner, *rest = parameter.address
        if isinstance(owner, str):
            return {parameter.kind, owner, f"{owner}.{rest[0]}"}
        rule = structure.rules[owner]
        output_name = rule.conclusions[int(rest[0])].variable if parameter.kind == "constants" else None
        return {parameter.kind, rule.label, blocks[owner], output_name}

    selectors_by_parameter = [
        (parameter, list_selectors(parameter)) for parameter in iter_parameters(structure)
    ]
    known_selectors = NameIndex(
        sorted(
            {
                *PARAMETER_KINDS,
                *(name for _, selectors in selectors_by_parameter for name in selectors if name),
            }
        )
    )
    only, frozen = (_resolve_selectors(known_selectors, config, key) for key in ("only", "freeze"))
    selected = [
        parameter
        for parameter, selectors in selectors_by_parameter
        if (selectors & only or not only)
        and not selectors & frozen
        and (
            parameter.address[1] in rule_indices
            or (parameter.address[1] in dependencies and parameter.address[1:3] in used_terms)
        )
    ]
    if "weights" in only or not any(parameter.kind == "constants" for parameter in selected):
        return selected
    return [parameter for parameter in selected if not _is_redundant_weight(structure, parameter)]


def _is_redundant_weight(structure: ResolvedRuleBase, parameter: TunableParameter) -> bool:
    """Return whether `parameter` is the default weight of a rule whose consequents are tunable values."""
    if parameter.kind != "weights" or parameter.value != 1:
        return False
    conclusions = structure.rules[int(parameter.address[1])].conclusions
    return all(
        structure.uses_points(c.variable) or structure.get_consequent_kind(c.variable) == "values"
        for c in conclusions
    )


def _find_dependencies(structure: ResolvedRuleBase, targets: list[str]) -> set[str]:
    dependencies, pending = set[str](), list(targets)
    while pending:
        if (name := pending.pop()) not in dependencies:
            dependencies.add(name)
            pending += structure.dependencies[name] + structure.lagged_dependencies[name]
    return dependencies


def _resolve_selectors(known_selectors: NameIndex, config: Config, key: str) -> set[str | None]:
    selectors: tuple[str, ...] = getattr(config.tune, key)
    for selector in selectors:
        if known_selectors.find(selector) is None:
            message = f"`{selector}` is not a kind, variable, term, rule or block with a tunable parameter"
            raise config.make_setting_error(
                "unknown-parameter", message, ("tune", key), known_selectors.suggest(selector)
            )
    return set(map(known_selectors.find, selectors))
