"""Diagnose a syntax error, and select the text to skip so that parsing can resume."""

import difflib
import re
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

from fuzzydsl.diagnostics import Diagnostic, Source, Span
from fuzzydsl.language.lexical import KEYWORDS, RESERVED_KEYWORDS, STATEMENT_KEYWORDS, STRING_PATTERN, unquote
from fuzzydsl.names import format_name_list

_TOKEN = re.compile(rf"{STRING_PATTERN}|[\w.]+|&&|\|\||//|==|\*\*|\S")
_IGNORED_TEXT = re.compile(r"(?:\s|#.*)*")
_CODE = re.compile(rf"(?:{STRING_PATTERN}|[^#\n])*")
_LINE_START = re.compile(
    rf"{STRING_PATTERN}?|#.*|^[^\S\n]*(?P<opener>{'|'.join(STATEMENT_KEYWORDS)})(?![\w.])(?!\s*(?:=|is\b))"
    rf"|^[^\S\n]*(?P<term>{STRING_PATTERN}|[\w.]+)(?=\s*[=:]?[^\S\n]*\w+\s*\(|\s*=)"
    r'|^[^\S\n]*(?P<other>\w+)(?=[^\S\n]+(?!is\b)[\w"])',
    re.IGNORECASE | re.MULTILINE,
)

_TERMINAL_DESCRIPTIONS = {
    "NAME": "a name",
    "LABEL": "a name",
    "STRING": "a string in double quotes",
    "NUMBER": "a number",
    "SIGNED": "a number",
    "TERM": "a term such as `low = shape(...)`",
    "PLUS_OR_MINUS": "an operator such as `+`",
    "TIMES_OR_DIVIDE": "an operator such as `+`",
    "CIRCUMFLEX": "an operator such as `+`",
    "COMPARISON": "a comparison such as `<`",
    "COMPOUND_ASSIGNMENT": "`+=`",
    "ONE": "`ONE OF`",
    "_FORMULA": "a name",
    "EQUAL": "`=`",
    "COMMA": "`,`",
    "COLON": "`:`",
    "LPAR": "`(`",
    "CLOSE": "`)`",
    "LSQB": "a range such as `[0, 10]`",
    "RSQB": "`]`",
}
_FOREIGN_SYNTAX_HELP = {
    ";": "statements need no semicolon, and numbers are separated by commas",
    "//": "comments start with `#`",
    "/": "comments start with `#`",
    "&": "write `AND`",
    "&&": "write `AND`",
    "|": "write `OR`",
    "||": "write `OR`",
    "**": "write `^` for a power",
    '"': 'close the quotes on the same line, and write a quote inside them as `\\"`',
} | dict.fromkeys("'‘’“”«»", 'put names in plain double quotes: `"like this"`')


class RecoveryAction(NamedTuple):
    """The `diagnostic` of a syntax error, and the `skipped_range` of text to mask.

    `statement_offset` is the start of the enclosing statement, and `variable_name` the name that it declares,
    if any.
    """

    diagnostic: Diagnostic
    skipped_range: tuple[int, int]
    statement_offset: int
    variable_name: str | None


class SyntaxErrorRecovery:
    """The likely start offsets of statements and terms in `source`, from the first token of each line."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.statement_offsets, self.sync_offsets = [0], [0]
        keyword = ""
        for match in _LINE_START.finditer(source.text):
            if match["opener"]:
                is_labelled, keyword = keyword == "RULE", match["opener"].upper()
                if not (is_labelled and keyword in ("IF", "ALWAYS")):
                    self.statement_offsets.append(match.start("opener"))
                    self.sync_offsets.append(match.start("opener"))
            elif match["term"] and keyword in ("INPUT", "OUTPUT", "LET"):
                self.sync_offsets.append(match.start("term"))
            elif (first_word := match["other"] or "").upper() not in KEYWORDS and _find_similar_keyword(
                first_word, STATEMENT_KEYWORDS
            ):
                keyword = _find_similar_keyword(first_word, STATEMENT_KEYWORDS) or ""
                self.statement_offsets.append(match.start("other"))
                self.sync_offsets.append(match.start("other"))

    def plan_recovery(self, text: str, parse_start: int, offset: int, accepted: set[str]) -> RecoveryAction:
        """Return the recovery from a syntax error at `offset` in `text`, parsed from `parse_start`.

        `accepted` holds the terminals that the parser expected.
        """
        is_incomplete = offset >= len(text) or (offset in self.sync_offsets and "$END" not in accepted)
        if is_incomplete:
            offset = _find_previous_token(text, parse_start, offset).start()
        sync_index = bisect_right(self.sync_offsets, offset)
        start, end = (
            max(parse_start, self.sync_offsets[sync_index - 1]),
            [*self.sync_offsets, len(text)][sync_index],
        )
        statement_offset = max(
            parse_start, self.statement_offsets[bisect_right(self.statement_offsets, offset) - 1]
        )
        misspelling = self._diagnose_misspelt_keyword(text, start, offset)
        if misspelling:
            start, diagnostic = misspelling[0], misspelling[1]
            end = [*self.statement_offsets, len(text)][bisect_right(self.statement_offsets, offset)]
        else:
            diagnostic = self._diagnose_unexpected_token(text, start, offset, accepted, is_incomplete)
        declaration_match = re.match(
            rf"(\w+)\s+({STRING_PATTERN}|[\w.]+)", text[start if misspelling else statement_offset : end]
        )
        is_declaration = declaration_match and _find_similar_keyword(
            declaration_match[1], ("INPUT", "OUTPUT", "LET", "BLOCK")
        )
        if (
            declaration_match
            and is_declaration
            and not misspelling
            and start == statement_offset
            and offset >= statement_offset + declaration_match.end()
        ):
            start += declaration_match.end()  # Keep the name declared, so that its terms are still parsed.
        elif start == statement_offset:
            end = [*self.statement_offsets, len(text)][bisect_right(self.statement_offsets, offset)]
        return RecoveryAction(
            diagnostic,
            (start, end),
            statement_offset,
            unquote(declaration_match[2]) if declaration_match and is_declaration else None,
        )

    def _diagnose_misspelt_keyword(self, text: str, start: int, offset: int) -> tuple[int, Diagnostic] | None:
        token = _find_next_token(text, max(start, text.rfind("\n", 0, offset) + 1))
        if (
            token is None
            or token[0].upper() in KEYWORDS
            or re.match(r"\s*(?:[=(,]|(?i:is)\b)", text[token.end() :])
        ):
            return None
        keyword = _find_similar_keyword(token[0], STATEMENT_KEYWORDS)
        if keyword is None:
            return None
        span = Span(self.source, *token.span())
        return token.start(), Diagnostic(
            "syntax", f"no statement starts with `{token[0]}`", span, f"did you mean `{keyword}`?"
        )

    def _diagnose_unexpected_token(
        self, text: str, start: int, offset: int, accepted: set[str], is_incomplete: bool
    ) -> Diagnostic:
        token = _find_next_token(text, offset)
        assert token is not None
        span, expected = Span(self.source, *token.span()), _describe_expected(accepted)
        if is_incomplete:
            return Diagnostic(
                "syntax", f"incomplete statement after `{token[0]}`", span, f"expected {expected}"
            )
        keywords = tuple(name.lstrip("_") for name in accepted if name.lstrip("_") in KEYWORDS)
        preceding_tokens = list(_TOKEN.finditer(text, max(start, text.rfind("\n", 0, offset) + 1), offset))
        # A misspelt keyword may have been lexed as a name, up to two tokens earlier.
        for candidate in [token, *reversed(preceding_tokens[-2:])]:
            if candidate[0].upper() == "ELSE":
                help_text = (
                    "there is no `ELSE`; write another rule with `NOT`, or give the output a `DEFAULT`"
                )
                span = Span(self.source, *candidate.span())
                return Diagnostic("syntax", f"unexpected `{candidate[0]}`", span, help_text)
            if candidate[0].upper() not in KEYWORDS and (
                keyword := _find_similar_keyword(candidate[0], keywords)
            ):
                span = Span(self.source, *candidate.span())
                return Diagnostic(
                    "syntax", f"unexpected `{candidate[0]}`", span, f"did you mean `{keyword}`?"
                )
        display_text = token[0] if token[0].isprintable() else f"U+{ord(token[0][0]):04X}"
        line_tokens = [match[0] for match in preceding_tokens]
        token_help = _suggest_token_fix(text, token, line_tokens[-1] if line_tokens else "", accepted)
        suggestion = (
            token_help or _suggest_line_fix(line_tokens, token[0], accepted) or f"expected {expected}"
        )
        return Diagnostic("syntax", f"unexpected `{display_text}`", span, suggestion)


def _suggest_token_fix(
    text: str, token: re.Match[str], previous_token: str, accepted: set[str]
) -> str | None:
    token_text, before, after = (
        token[0],
        text[max(0, token.start() - 2) : token.start()],
        text[token.end() :][:80],
    )
    if token_text.upper() == "IS" and "LABEL" in accepted and previous_token:
        connectives = [name.lstrip("_") for name in ("_THEN", "_AND", "_OR") if name in accepted]
        return f"put {format_name_list(connectives, 'or')} before `{previous_token}`" if connectives else None
    if re.fullmatch(r"\d,\d", before[-1:] + token_text + after[:1]) or re.fullmatch(
        r"\d,\d", before + token_text[0]
    ):
        return "write decimals with a point, as in `0.5`"
    if "_IS" in accepted and token_text in ("=", "==", "<", ">"):
        return "a condition names a term, as in `pressure IS high`"
    if "TERM" in accepted and re.match(r"\s*:?\s*\w+\s*\(", after):
        return f"a term is written `{token_text} = shape(...)`"
    if (
        token_text.upper() in RESERVED_KEYWORDS
        and accepted & {"NAME", "LABEL"}
        and token_text.upper() not in accepted
    ):
        return f'a name is missing here; to use `{token_text}` as one, write `"{token_text}"`'
    if token_text in _FOREIGN_SYNTAX_HELP:
        return _FOREIGN_SYNTAX_HELP[token_text]
    if re.match(r"\d+[^\W\de]", token_text) or (token_text in "-%" and before[-1:].isalpha()):
        return "put the whole name in double quotes"
    return None


def _suggest_line_fix(line_tokens: list[str], token_text: str, accepted: set[str]) -> str | None:
    """Return help for a common misuse, from the `line_tokens` that precede the unexpected `token_text`."""
    if len(line_tokens) == 2 and line_tokens[0].upper() in ("INPUT", "OUTPUT", "LET"):
        if token_text in ("(", "{"):
            return "write a range in square brackets, as in `[0, 10]`"
        if token_text.isidentifier() and line_tokens[1].isidentifier() and token_text.upper() not in KEYWORDS:
            return f'put a name with spaces in double quotes: `"{line_tokens[1]} {token_text}"`'
    upper_tokens = [token.upper() for token in line_tokens]
    if "_IS" in accepted and token_text.upper() in ("THEN", "AND", "OR") and "IS" in upper_tokens[1:-2]:
        variable = line_tokens[max(index for index, token in enumerate(upper_tokens) if token == "IS") - 1]
        return f"name the variable each time, as in `{variable} IS {line_tokens[-1]}`"
    return None


def _describe_expected(accepted: set[str]) -> str:
    names = (
        accepted - {*STATEMENT_KEYWORDS, "$END", "_HEIGHT", "MISSING", "CLIPPED", "_POINTS"}
        if "$END" in accepted
        else accepted
    )
    names = names - {"_ARGUMENTS"}
    descriptions = sorted(
        {
            _TERMINAL_DESCRIPTIONS.get(name, f"`{name.lstrip('_')}`")
            for name in names
            if not name.startswith("__")
        }
    )
    if "$END" in accepted:
        descriptions.append("a new statement, such as `INPUT` or `IF`")
    return " or ".join(filter(None, [", ".join(descriptions[:-1]), descriptions[-1]]))


@lru_cache
def _find_similar_keyword(token: str, keywords: tuple[str, ...]) -> str | None:
    token = token.upper()
    anagrams = [keyword for keyword in keywords if sorted(keyword) == sorted(token)]
    return next(iter(anagrams or difflib.get_close_matches(token, keywords, n=1, cutoff=0.72)), None)


def _find_next_token(text: str, offset: int) -> re.Match[str] | None:
    ignored = _IGNORED_TEXT.match(text, offset)
    return _TOKEN.match(text, ignored.end() if ignored else offset)


def _find_previous_token(text: str, parse_start: int, offset: int) -> re.Match[str]:
    """Return the last token of `text` between `parse_start` and `offset`, skipping comments."""
    while True:
        start = max(parse_start, text.rfind("\n", 0, offset) + 1)
        code = _CODE.match(text, start, offset)
        if code and (tokens := list(_TOKEN.finditer(text, start, code.end()))):
            return tokens[-1]
        assert start > parse_start
        offset = start - 1
