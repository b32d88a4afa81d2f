"""The prediction changes from which permutation importance is computed."""

from collections.abc import Callable, Iterable, Mapping

from fuzzydsl.arrays import Array, Indices


def compute_permutation_effects[Key](
    predict: Callable[[Mapping[Key, Array]], Array],
    columns: Mapping[Key, Array],
    permutation: Indices,
    keys: Iterable[Key] | None = None,
) -> dict[Key, Array]:
    """Return, for each of `keys`, the change in `predict(columns)` when only that column is permuted.

    `permutation` reorders the last axis, so a column may be a block of indicators. `keys` defaults to all
    columns. A key's importance is the size of its effect, such as the root mean square.
    """
    baseline = predict(columns)
    return {
        key: predict({**columns, key: columns[key][..., permutation]}) - baseline
        for key in (columns if keys is None else keys)
    }
