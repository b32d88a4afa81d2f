"""Name matching, and the formatting of names and counts in messages."""

import difflib
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

MAX_LISTED_NAMES = 12
NEIGHBOUR_COUNT = 25


def normalise_name(name: str) -> str:
    """Return `name` case-folded, in Unicode NFC and without outer spaces."""
    return unicodedata.normalize("NFC", name.strip().casefold())


class NameIndex:
    """An index of `names` that matches exactly, or ignoring case and outer spaces if unambiguous."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact_names = dict.fromkeys(names)
        self._names_by_key: dict[str, list[str]] = {}
        for name in self._exact_names:
            self._names_by_key.setdefault(normalise_name(name), []).append(name)

    def find(self, name: str) -> str | None:
        """Return the indexed spelling of `name`, or None if it is unknown or ambiguous."""
        if name in self._exact_names:
            return name
        matches = self._names_by_key.get(normalise_name(name), [])
        return matches[0] if len(matches) == 1 else None

    def suggest(self, name: str) -> str | None:
        """Return the help text for the unmatched `name`, or None if the index is empty."""
        if ambiguous_names := self._names_by_key.get(normalise_name(name)):
            return f"it could mean {format_name_list(ambiguous_names, 'or')}; spell it exactly"
        if close_keys := difflib.get_close_matches(
            normalise_name(name), self._list_candidates(normalise_name(name)), n=1
        ):
            return f"did you mean `{self._names_by_key[close_keys[0]][0]}`?"
        return f"choose from {format_name_list(self._exact_names, 'or')}" if self._exact_names else None

    def _list_candidates(self, key: str) -> Iterable[str]:
        """Return the keys nearest to `key` by prefix and by suffix, since a typo rarely changes both."""
        if len(self._names_by_key) <= 4 * NEIGHBOUR_COUNT:
            return self._names_by_key
        candidates = []
        for direction, keys in self._sorted_keys.items():
            index = bisect_left(keys, key[::direction])
            candidates += [
                other[::direction]
                for other in keys[max(0, index - NEIGHBOUR_COUNT) : index + NEIGHBOUR_COUNT]
            ]
        return candidates

    @cached_property
    def _sorted_keys(self) -> dict[int, list[str]]:
        return {direction: sorted(key[::direction] for key in self._names_by_key) for direction in (1, -1)}


def format_name_list(names: Iterable[object], conjunction: str = "and") -> str:
    """Return `names` quoted and joined by `conjunction`: "`a`, `b` and `c`". A long list is truncated."""
    quoted_names = [f"`{name}`" for name in names]
    if len(quoted_names) > MAX_LISTED_NAMES:
        quoted_names[MAX_LISTED_NAMES - 1 :] = [f"{len(quoted_names) - MAX_LISTED_NAMES + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(quoted_names[:-1]), *quoted_names[-1:]]))


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` with `noun` or its `plural`: "1 row", "2,000 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_label(value: object) -> str:
    """Return `value` as a label. A number has one spelling, so 4, 4.0 and "4" are the same category."""
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def make_unique_name(name: str, reserved_names: Iterable[str]) -> str:
    """Return `name`, with a number appended if `reserved_names` has it in any letter case."""
    reserved_keys, unique_name, number = set(map(normalise_name, reserved_names)), name, 1
    while normalise_name(unique_name) in reserved_keys:
        number += 1
        unique_name = f"{name}_{number}"
    return unique_name
