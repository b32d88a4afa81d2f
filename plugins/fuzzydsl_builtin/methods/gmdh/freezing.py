"""The setting `freeze`: the parameters that training keeps at their initial values."""

from collections.abc import Iterator

from fuzzydsl.plugin_api import NameIndex, TrainingData, make_error, make_term_names

#: The kinds of `tune` that can be frozen. Rule weights are never trained, so `weights` always holds.
FREEZABLE_KINDS = ("terms", "relaxed", "weights")


def resolve_frozen_names(
    freeze: str | list[str] | None, problem: TrainingData, term_count: int
) -> frozenset[str]:
    """Return the exact spellings of the names in `freeze`: kinds, or the factors and terms of `problem`.

    A string is comma-separated. A factor without declared terms has `term_count` generated ones.
    """
    names = [name.strip() for name in (freeze.split(",") if isinstance(freeze, str) else freeze or ())]
    if not any(names):
        return frozenset()
    index, frozen_names = NameIndex(_iter_freezable_names(problem, term_count)), set[str]()
    # A cross-validation fold drops a column that is constant in it, with its terms.
    other_columns = NameIndex(
        problem.reserved_names - {problem.target.name, *(factor.name for factor in problem.factors)}
    )
    for name in filter(None, names):
        if match := index.find(name):
            frozen_names.add(match)
        elif not other_columns.find(name) and not other_columns.find(name.rpartition(".")[0]):
            is_conclusion = name.partition(".")[0] in ("constants", problem.target.name)
            raise make_error(
                "unknown-parameter",
                f"`gmdh` fits every conclusion, so it cannot freeze `{name}`"
                if is_conclusion
                else f"`{name}` is not a kind, factor or term that `gmdh` can freeze",
                help="freeze `terms`, `relaxed` or a factor" if is_conclusion else index.suggest(name),
                location="setting `method.freeze`",
            )
    return frozenset(frozen_names)


def _iter_freezable_names(problem: TrainingData, term_count: int) -> Iterator[str]:
    yield from FREEZABLE_KINDS
    for factor in problem.factors:
        term_names = [term.name for term in factor.variable.terms]
        if not factor.has_declared_terms and not factor.labels:
            term_names += make_term_names(term_count)
        yield factor.name
        yield from (f"{factor.name}.{term_name}" for term_name in term_names)
