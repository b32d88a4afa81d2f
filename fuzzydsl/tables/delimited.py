"""Reading delimited and space-aligned text, block by block."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import numpy as np

from fuzzydsl.diagnostics import FuzzyDSLError, make_error
from fuzzydsl.files import detect_encoding, format_size, is_plain_ascii
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.cell_parser import CellParser
from fuzzydsl.tables.header import SAMPLED_ROW_COUNT, HeaderInfo, detect_header
from fuzzydsl.tables.layout import FileLayout, RawCells
from fuzzydsl.tables.options import TableOptions
from fuzzydsl.tables.rows import RowBatch
from fuzzydsl.tables.separators import (
    LINE_END,
    SNIFFED_CHARACTER_COUNT,
    SPACE_SEPARATORS,
    detect_separator,
    split_first_rows,
)
from fuzzydsl.tables.splitting import MAX_ROW_LENGTH, RowSplitter
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.table_builder import TableBuilder

BLOCK_BYTES = 8_000_000
MAX_IN_MEMORY_BYTES = 2_000_000_000
MAX_COLUMN_COUNT = 100_000
ENCODING_HELP = "name its encoding, as in `--set table.encoding=cp1251`, or save it as UTF-8"
ENCODING_SAMPLE_BYTES = 256_000
# Runs of numbers, and the Windows currency signs and no-break space where they are not part of a word.
NUMERIC_BYTES = re.compile(rb"[-0-9.,;\t\r\n ]{6,}|(?<![@-\xff])[\x80\xa0\xa3\xa5](?![@-\xff])")


class BlockDecoder:
    """A decoder of `file`, whose first bytes `prefix` are already read, into blocks of complete lines.

    If `encoding` is None, it is detected at the first block that is not ASCII. Errors refer to `name`.
    """

    def __init__(self, file: IO[bytes], prefix: bytes, name: str, encoding: str | None) -> None:
        self.file, self.prefix, self.name, self.encoding = file, prefix, name, encoding
        self.decoder: codecs.IncrementalDecoder | None = None
        self.has_bom = False
        self.byte_count = 0

    def read_blocks(self) -> Iterator[tuple[str, bool]]:
        """Yield each decoded block, and whether it is the last."""
        data, partial_line = self.prefix + self.file.read(BLOCK_BYTES), ""
        while True:
            next_data = self.file.read(BLOCK_BYTES)
            # Each of several concatenated files may start with a byte-order mark.
            text = (
                (partial_line + self._decode(data, next_data))
                .replace("\n\ufeff", "\n")
                .replace("\r\ufeff", "\r")
            )
            if not next_data:
                text = text.removesuffix("\x1a")
                yield text if text.endswith(("\n", "\r")) or not text else text + "\n", True
                return
            end = (text.rfind("\n") + 1) or (text.rfind("\r", 0, -1) + 1)
            if end:
                yield text[:end], False
            data, partial_line = next_data, text[end:]
            if len(partial_line) > MAX_ROW_LENGTH:
                raise _make_size_error(
                    f"a row is longer than the limit of {format_size(MAX_ROW_LENGTH)}", self.name
                )

    def _decode(self, data: bytes, next_data: bytes) -> str:
        is_first_block, self.byte_count = not self.byte_count, self.byte_count + len(data)
        if self.decoder is None:
            if not self.encoding and is_plain_ascii(data):
                return data.decode()
            sample = _sample_words(data, next_data)
            encoding = self.encoding or detect_encoding(data, self.name, ENCODING_HELP, sample)
            self.encoding = _resolve_byte_order(encoding, data)
            self.decoder = codecs.getincrementaldecoder(self.encoding)()
        try:
            text = self.decoder.decode(data, final=not next_data)
        except UnicodeError:
            message = f"part of the file is not {self.encoding} text"
            raise make_error("not-text", message, help=ENCODING_HELP, location=self.name) from None
        if is_first_block and text.startswith("\ufeff"):
            self.has_bom, text = True, text.lstrip("\ufeff")
        return text


def _sample_words(block: bytes, next_block: bytes) -> bytes:
    """Return the text around the first non-ASCII byte of `block`, without the numeric cells.

    Encodings are scored by letter statistics, which thousands of numbers under one header would outweigh.
    """
    first_index = int((np.frombuffer(block or b" ", np.uint8) > 127).argmax())
    start = max(0, first_index - 256) // 4 * 4  # Aligned to the code units of UTF-16 and UTF-32.
    sample = block[start : start + ENCODING_SAMPLE_BYTES]
    sample += next_block[: ENCODING_SAMPLE_BYTES - len(sample)]
    return sample if b"\0" in sample else NUMERIC_BYTES.sub(b" ", sample)


def read_delimited(
    file: IO[bytes], prefix: bytes, name: str, options: TableOptions, is_single_batch: bool
) -> Iterator[Table]:
    """Yield the rows of `file` as tables, or as one table if `is_single_batch`.

    `prefix` holds the bytes that are already read, `options` overrides detection, and errors refer to `name`.
    """
    decoder = BlockDecoder(file, prefix, name, options.encoding)
    blocks = decoder.read_blocks()
    text, is_last = next(blocks)
    separator = options.separator or detect_separator(text, "\t" if name.lower().endswith(".tsv") else ",")
    header_row_number = options.header or 0
    top_rows, offsets = split_first_rows(
        text, separator, SAMPLED_ROW_COUNT + 10 * header_row_number, SNIFFED_CHARACTER_COUNT
    )
    header_info = detect_header(top_rows, options.header, name)
    template_row = _select_template_row(top_rows, header_info, separator)
    if len(template_row) > MAX_COLUMN_COUNT:
        raise _make_size_error(f"the table has more than the limit of {MAX_COLUMN_COUNT:,} columns", name)
    if header_info.header_index is not None:
        top_rows[header_info.header_index] = template_row
    newline = re.search(rf"{LINE_END}\Z", text[: offsets[max(1, header_info.data_start)]])
    layout = FileLayout(name, separator=separator, newline=newline[0] if newline else "\n")
    builder = TableBuilder(name, top_rows, header_info, CellParser(options, separator, is_typed=False))
    data_blocks = chain([(text[offsets[header_info.data_start] :], is_last)], blocks)
    splitter = RowSplitter(name, separator, template_row, len(builder.row_filter.headers.titles))
    batches = splitter.split_blocks(data_blocks, header_info.data_start + 1)
    for batch in (
        [_concatenate_batches(batches, decoder)]
        if is_single_batch
        else builder.row_filter.align_batches(batches)
    ):
        yield builder.build_table(
            batch, replace(layout, encoding=decoder.encoding or "utf-8", has_bom=decoder.has_bom)
        )


def _select_template_row(top_rows: list[RawCells], header_info: HeaderInfo, separator: str) -> RawCells:
    """Return a row with one cell for each column: the header, or else a data row of the modal length."""
    data_rows = [
        cells for cells in top_rows[header_info.data_start :] if any(map(cell_syntax.unquote_cell, cells))
    ]
    modal_cell_count = Counter(map(len, data_rows)).most_common(1)[0][0] if data_rows else 0
    if header_info.header_index is None:
        return next(cells for cells in data_rows if len(cells) == modal_cell_count)
    header = top_rows[header_info.header_index]
    if (
        separator in SPACE_SEPARATORS
        and len(header) == modal_cell_count + 1 > 1
        and cell_syntax.unquote_cell(header[0]) == "#"
    ):
        return (f"{header[0]}{header[1]}", *header[2:])
    # R and pandas leave the column of row names without a header cell.
    if len(header) == modal_cell_count - 1 and all(len(cells) == modal_cell_count for cells in data_rows):
        first_cells = [cells[0] or "" for cells in data_rows]
        is_indented = separator in SPACE_SEPARATORS and (header[0] or "").startswith(" ")
        has_row_names = is_indented or all(cell.startswith('"') for cell in first_cells)
        if (
            has_row_names
            and len(set(first_cells)) == len(first_cells)
            and any(cell_syntax.unquote_cell(cells[-1]) for cells in data_rows)
        ):
            return (None, *header)
    return header


def _concatenate_batches(batches: Iterator[RowBatch], decoder: BlockDecoder) -> RowBatch:
    collected = []
    for batch in batches:
        collected.append(batch)
        if decoder.byte_count > MAX_IN_MEMORY_BYTES:
            raise _make_memory_limit_error(decoder.name)
    return RowBatch.concatenate(collected)


def _make_memory_limit_error(name: str) -> FuzzyDSLError:
    message = f"the table is larger than the limit of {format_size(MAX_IN_MEMORY_BYTES)} for reading it whole"
    return make_error("table-too-large", message, help="use a sample of its rows", location=name)


def _make_size_error(message: str, name: str) -> FuzzyDSLError:
    return make_error(
        "table-too-large", message, help="check that this is a table with one row per line", location=name
    )


def _resolve_byte_order(encoding: str, prefix: bytes) -> str:
    """Return the codec for `encoding` that keeps a byte-order mark, so that the output can reproduce it."""
    codec = codecs.lookup(encoding).name
    if codec in ("utf-16", "utf-32"):
        return codec + ("-be" if prefix.startswith((codecs.BOM_UTF16_BE, b"\0")) else "-le")
    return codec.removesuffix("-sig")
