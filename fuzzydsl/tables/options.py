"""The settings that override what the table reader detects."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
    "spaces": "  ",
}
DECIMAL_NAMES = {"comma": ",", "point": ".", "dot": "."}


class TableOptions(BaseModel):
    """The `table` section of the configuration. An omitted setting is inferred from the file."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    separator: str | None = Field(None, description="A character, or `tab`, `space`, or `spaces` (2 or more)")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark")
    header: int | None = Field(None, ge=0, description="The row that holds the column names, or 0 for none")
    encoding: str | None = Field(None, description="The text encoding, such as `cp1250`")
    sheet: str | int | None = Field(None, description="A sheet's name, or its number counted from 1")
    gaps: tuple[str, ...] | None = Field(
        None, description="More missing-value markers; the only ones among labels"
    )
    labels: tuple[str, ...] = Field((), description="Columns to read as labels, even if they hold numbers")
    footer: bool = Field(True, description="Whether to skip summary rows and notes below the data")
    dates: Literal["day_first", "month_first"] | None = Field(None, description="How to read 01/02/2024")

    @field_validator("separator")
    @classmethod
    def _validate_separator(cls, value: str | None) -> str | None:
        separator = value and SEPARATOR_NAMES.get(value.lower(), value)
        if separator is None or separator == "  ":
            return separator
        if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n':
            raise ValueError("a separator is one punctuation mark, or `tab`, `space` or `spaces`")
        return separator

    @field_validator("decimal", mode="before")
    @classmethod
    def _resolve_decimal_name(cls, value: Any) -> Any:
        return DECIMAL_NAMES.get(value.lower(), value) if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, value: str | None) -> str | None:
        try:
            ("a" * 100).encode(value or "utf_8")
        except LookupError, UnicodeError:
            raise ValueError(f"there is no encoding called `{value}`") from None
        return value

    @field_validator("gaps", "labels", mode="before")
    @classmethod
    def _parse_text_list(cls, value: Any) -> Any:
        if value is None:
            return None
        items = value.split(",") if isinstance(value, str) else value
        # YAML parses the marker -999 as a number, and the marker null as None.
        items = items if isinstance(items, list | tuple) else [items]
        return tuple("null" if item is None else str(item).strip() for item in items)
