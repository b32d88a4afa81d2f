"""Allocation of unique names for unnamed or duplicate items."""

from collections import Counter
from collections.abc import Iterable

from fuzzydsl.plugin_api import normalise_name


class NameAllocator:
    """An allocator of names that differ, ignoring case, from each other and from `reserved_names`."""

    def __init__(self, reserved_names: Iterable[str] = ()) -> None:
        self._reserved_names = set(map(normalise_name, reserved_names))
        self._collision_counts = Counter[str]()

    def allocate(self, base_name: str) -> str:
        """Reserve and return `base_name`, with a numeric suffix if it is reserved already."""
        name, key = base_name, normalise_name(base_name)
        while normalise_name(name) in self._reserved_names:
            self._collision_counts[key] += 1
            name = f"{base_name}_{self._collision_counts[key] + 1}"
        self._reserved_names.add(normalise_name(name))
        return name


def make_names_unique(names: list[str], default_prefix: str) -> list[str]:
    """Return `names` with duplicates numbered, and each empty name as `default_prefix` and its position."""
    allocator, seen_names, unique_names = NameAllocator(names), {""}, []
    for position, name in enumerate(names, 1):
        unique_names.append(
            allocator.allocate(name or f"{default_prefix}{position}") if name in seen_names else name
        )
        seen_names.add(name)
    return unique_names
