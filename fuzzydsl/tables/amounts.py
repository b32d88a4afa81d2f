"""Numbers with a currency, a unit, an accounting sign or a magnitude suffix: `($3.00)`, `12%`, `1.2M`."""

import re
from collections import Counter
from typing import NamedTuple

lazy import polars as pl

from fuzzydsl.tables import cell_syntax

CURRENCY = (
    r"(?:(?:US|AU|CA|HK|MX|NT|NZ|[ACRS])?\$|[€£¥₽₹₩₺₪₴₫₱฿]|zł|Kč|kr|руб\.?"
    "|USD|EUR|GBP|JPY|CHF|CNY|CAD|AUD|NZD|INR|RUB|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HKD|SGD|KRW|ZAR)"
)
MAGNITUDE_EXPONENTS = {
    **dict.fromkeys(["k", "K", "thousand", "тыс.", "тыс"], 3),
    **dict.fromkeys(["m", "M", "MM", "mn", "Mn", "million", "Million", "Mio.", "Mio", "млн"], 6),
    **dict.fromkeys(["b", "B", "bn", "Bn", "billion", "Billion", "Mrd.", "Mrd", "млрд"], 9),
    **dict.fromkeys(["T", "tn", "Tn", "trillion", "Trillion", "трлн"], 12),
}
# Also metres, a sub-item or bits: magnitudes only with a currency or in a column that has other magnitudes.
CONTEXTUAL_MAGNITUDES = frozenset({"m", "b"})
# Also kelvins, molarity, bytes and teslas.
UNIT_LIKE_MAGNITUDES = frozenset("KMBT")

DIGITS = rf"[.,]?[0-9](?:[0-9.,{cell_syntax.GROUPING}]*[0-9])?(?:[eE][+-]?[0-9]+)?"
SIGNED_DIGITS = rf"^[-+−–]?{DIGITS}$"
_MAGNITUDE = "|".join(map(re.escape, MAGNITUDE_EXPONENTS))
_SIGN = r"[-+−–(]\s*"
# The magnitude is lazy, so that `km` and `MW` are units.
AMOUNT = (
    rf"^(?P<outer_sign>{_SIGN})?(?P<prefix>{CURRENCY}\s*)?(?P<inner_sign>{_SIGN})?(?P<digits>{DIGITS})"
    rf"(?:\s?(?P<magnitude>{_MAGNITUDE}))??(?P<inner_end>\s*[-)])?"
    rf"(?P<suffix>\s?(?:(?P<currency>{CURRENCY})|{cell_syntax.UNITS}))?(?P<outer_end>\s*[-)])?$"
)
# The accounting formats of spreadsheets display 0 as a dash beside the currency.
ACCOUNTING_ZERO = rf"^({CURRENCY})\s*[-–—]$|^[-–—]\s+({CURRENCY})$"


class ParsedAmount(NamedTuple):
    """The parts of one cell. `prefix` and `suffix` are its currency or unit, with their spaces."""

    digits: str
    is_negative: bool
    magnitude: str
    prefix: str
    suffix: str
    is_currency: bool

    @property
    def unit(self) -> str:
        """The currency or unit without spaces, or "" if there is none."""
        return (self.prefix or self.suffix).strip()


#: A class evaluates its annotations, which would import Polars. An alias is evaluated only on demand.
type Series = pl.Series


class ColumnAmounts(NamedTuple):
    """A column without its affixes. `numbers` is null where a cell's unit differs from the column's."""

    numbers: Series  # Signed digits, still with their decimal mark and thousands separators.
    exponents: Series | None = None  # "e6" for millions, or "". None if no cell has a magnitude.
    prefix: str = ""
    suffix: str = ""
    ambiguous_magnitude: str | None = None  # The suffix of every cell, if it is also a unit symbol.


def parse_amount(text: str) -> ParsedAmount | None:
    """Return the parts of `text`, or None unless it is a number with at most one sign and one unit."""
    if not (match := re.match(AMOUNT, text)) or not cell_syntax.match_decimal_marks(match["digits"]):
        return None
    parts = match.groupdict("")
    if parts["suffix"].strip() == "m" and not parts["magnitude"]:  # `_resolve_magnitudes` decides.
        parts["magnitude"], parts["suffix"] = "m", ""
    signs = "".join(parts[name].strip() for name in ("outer_sign", "inner_sign", "inner_end", "outer_end"))
    is_currency = bool(parts["prefix"] or parts["currency"])
    if signs not in ("", "+", "-", "−", "–", "()") or (parts["prefix"] and parts["suffix"]):
        return None
    # `2-` is a grade, whereas `2.00-` is a debit.
    has_trailing_minus = signs == "-" and bool(parts["inner_end"] or parts["outer_end"])
    if has_trailing_minus and parts["digits"].isdigit() and not is_currency:
        return None
    is_negative = signs not in ("", "+")
    return ParsedAmount(
        parts["digits"], is_negative, parts["magnitude"], parts["prefix"], parts["suffix"], is_currency
    )


def strip_affixes(texts: pl.Series, known_unit: str | None = None) -> ColumnAmounts:
    """Return `texts` without currencies, units and magnitudes, and with accounting signs as a minus.

    The column's unit is `known_unit`, or else its most frequent one. A currency may be absent from some
    cells, as in a financial statement, and so may the unit of 0. Cells that are not numbers are unchanged.
    """
    if amounts_with_same_affixes := _strip_identical_affixes(texts, known_unit):
        return amounts_with_same_affixes
    if texts.str.contains("[\uff10-\uff19]").any():  # Full-width digits, from East Asian input methods.
        texts = texts.str.normalize("NFKC")
    if texts.str.contains(ACCOUNTING_ZERO).any():
        texts = texts.str.replace(ACCOUNTING_ZERO, "${1}${2}0")
    is_amount = texts.str.contains(AMOUNT).fill_null(False)
    candidates = texts.set(~is_amount, None)
    if not known_unit and candidates.str.contains(SIGNED_DIGITS).all():
        return ColumnAmounts(texts)
    # A column has few distinct templates, such as `($1.0)`, so only those are parsed in Python.
    templates, digits = candidates.str.replace(DIGITS, "1.0"), candidates.str.extract(DIGITS, 0)
    non_null_templates = templates.drop_nulls()
    counts = dict(
        zip(non_null_templates.unique(maintain_order=True), non_null_templates.unique_counts(), strict=True)
    )
    amounts = _resolve_magnitudes({text: amount for text in counts if (amount := parse_amount(text))})
    if not amounts:
        return ColumnAmounts(texts)
    unit = known_unit or _select_unit(amounts, counts)
    typical_amount = next((amount for amount in amounts.values() if amount.unit == unit), None)
    allowed_units = (unit, "") if re.fullmatch(CURRENCY, unit) else (unit,)
    valid_amounts = {text: amount for text, amount in amounts.items() if amount.unit in allowed_units}
    signs = {text: "-" * amount.is_negative for text, amount in valid_amounts.items()}
    numbers = _map_texts(templates, signs, None) + digits
    numbers = texts.zip_with(~is_amount | texts.str.contains(r"^(?:0[.,]?0*|[0-9]+-)$"), numbers)
    magnitudes = {amount.magnitude for amount in valid_amounts.values()}
    exponents = {
        text: f"e{MAGNITUDE_EXPONENTS[amount.magnitude]}"
        for text, amount in valid_amounts.items()
        if amount.magnitude
    }
    is_ambiguous = len(magnitudes) == 1 and magnitudes <= UNIT_LIKE_MAGNITUDES and not unit
    return ColumnAmounts(
        numbers,
        _map_texts(templates, exponents, "") if exponents else None,
        typical_amount.prefix if typical_amount else "",
        typical_amount.suffix if typical_amount else unit,
        magnitudes.pop() if is_ambiguous else None,
    )


def _strip_identical_affixes(texts: pl.Series, known_unit: str | None) -> ColumnAmounts | None:
    """Return `texts` without the first cell's currency or unit, or None unless all cells are written alike.

    This is the usual case, and needs no regular expression with captures or replacement.
    """
    first_amount = parse_amount(next(iter(texts.drop_nulls().head(1)), ""))
    if first_amount is None or known_unit not in (None, first_amount.unit):
        return None
    if not (texts.str.starts_with(first_amount.prefix) & texts.str.ends_with(first_amount.suffix)).all():
        return None
    numbers = texts.str.strip_prefix(first_amount.prefix).str.strip_suffix(first_amount.suffix)
    return (
        ColumnAmounts(numbers, None, first_amount.prefix, first_amount.suffix)
        if numbers.str.contains(SIGNED_DIGITS).all()
        else None
    )


def _resolve_magnitudes(amounts: dict[str, ParsedAmount]) -> dict[str, ParsedAmount]:
    """Return `amounts` with `m` as metres and no `b`, unless they have a currency or other magnitudes."""
    contextual = {
        text: amount for text, amount in amounts.items() if amount.magnitude in CONTEXTUAL_MAGNITUDES
    }
    others = {text: amount for text, amount in amounts.items() if text not in contextual}
    if any(amount.magnitude for amount in others.values()) or any(a.is_currency for a in amounts.values()):
        return amounts
    lengths = {
        text: amount._replace(magnitude="", suffix=" m" if " m" in text else "m")
        for text, amount in contextual.items()
        if amount.magnitude == "m" and not amount.suffix
    }
    return others | lengths


def _select_unit(amounts: dict[str, ParsedAmount], counts: dict[str, int]) -> str:
    """Return the most frequent unit of `amounts`. Cells with no unit count against units, not currencies."""
    unit_counts: Counter[str] = Counter()
    has_currency = any(amount.is_currency for amount in amounts.values())
    for template, amount in amounts.items():
        unit_counts[amount.unit] += counts[template] if amount.unit or not has_currency else 0
    return unit_counts.most_common(1)[0][0]


def _map_texts(texts: pl.Series, mapping: dict[str, str], default: str | None) -> pl.Series:
    return texts.replace_strict(mapping, default=default, return_dtype=texts.dtype)
