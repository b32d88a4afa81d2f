"""Ordinal scales of common term names, which imply an order of the terms' peaks."""

import re
from collections.abc import Hashable, Iterator

#: The words for the low, middle and high rank of each scale. `*` matches any suffix.
ORDINAL_SCALES = (
    ("low lo", "medium med mid middle moderate normal average", "high hi"),
    ("small little", "medium med mid middle moderate normal average", "large big"),
    ("short", "medium normal average", "long tall"),
    ("slow", "medium moderate normal", "fast"),
    ("cold", "cool mild warm", "hot"),
    ("weak", "medium moderate", "strong"),
    ("near close", "medium", "far"),
    ("few", "some", "many"),
    ("young", "", "old"),
    ("light", "medium normal average", "heavy"),
    ("cheap", "medium average", "expensive"),
    ("negative neg", "zero", "positive pos"),
    ("низк*", "средн* нормальн*", "высок*"),
    ("мал*", "средн*", "больш*"),
    ("холодн*", "тёпл* тепл*", "горяч* жарк*"),
)
#: The factor by which each intensifier multiplies the rank of the following word.
INTENSIFIER_FACTORS = {
    "extremely": 3.0,
    "very": 2.0,
    "очень": 2.0,
    "fairly": 0.5,
    "somewhat": 0.5,
    "slightly": 0.5,
}

_SCALE_PATTERNS = [
    [re.compile(words.replace(" ", "|").replace("*", r"\w*")) for words in scale] for scale in ORDINAL_SCALES
]
_WORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[^\W_]+")


def iter_scale_ranks(name: str) -> Iterator[tuple[Hashable, float]]:
    """Yield (scale key, rank) for each scale that contains the term `name`.

    The key includes the suffix, so `low_2` is comparable with `high_2` but not with `high`.
    """
    words = [word.casefold() for word in _WORD_PATTERN.findall(name)]
    factor = INTENSIFIER_FACTORS[words.pop(0)] if len(words) > 1 and words[0] in INTENSIFIER_FACTORS else 1.0
    for scale_index, patterns in enumerate(_SCALE_PATTERNS if words else ()):
        for rank, pattern in enumerate(patterns, -1):
            if pattern.fullmatch(words[0]):
                yield (scale_index, *words[1:]), rank * factor
