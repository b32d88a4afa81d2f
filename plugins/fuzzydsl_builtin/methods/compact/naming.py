"""Name the ramps of a factor by the fraction of the rows that they cover."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

#: Name prefixes from the widest term to the narrowest, with the mean degree that each one suggests.
PREFIX_COVERAGES = {
    "marginally_": 0.9,
    "slightly_": 0.8,
    "somewhat_": 0.7,
    "fairly_": 0.55,
    "": 0.35,
    "very_": 0.12,
    "extremely_": 0.03,
}
#: The cost of a name that contradicts the order of an existing term. It exceeds any distance.
INVERSION_COST = 10.0


def name_ramps(stem: str, coverages: Sequence[float], existing: Mapping[str, float]) -> list[str]:
    """Return names for up to four ramps that point towards `stem` and have mean degrees `coverages`.

    `stem` is "low" or "high". A narrower ramp has a stronger name, also relative to the `existing` terms,
    which map a name to its mean degree. If too few names are free, all are `stem`, which the caller numbers.
    """
    suggested = {prefix + stem: value for prefix, value in PREFIX_COVERAGES.items()}
    suggested[f"{stem}est"] = 0.01
    order = np.argsort(np.negative(coverages), kind="stable")
    descending = [coverages[index] for index in order]

    def compute_cost(names: Sequence[str]) -> float:
        cost = INVERSION_COST * (stem not in names and stem not in existing)
        for name, coverage in zip(names, descending, strict=True):
            cost += abs(suggested[name] ** 0.5 - coverage**0.5)
            cost += INVERSION_COST * sum(
                (suggested[name] > suggested[other]) != (coverage > existing[other])
                for other in existing.keys() & suggested.keys()
            )
        return cost

    choices = combinations([name for name in suggested if name not in existing], len(coverages))
    names = min(choices, key=compute_cost, default=(stem,) * len(coverages))
    return [names[rank] for rank in np.argsort(order)]
