"""Separating data rows from titles, repeated headers, comments and summaries, and reporting the latter."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fuzzydsl.arrays import Array, Mask
from fuzzydsl.diagnostics import make_error, warn
from fuzzydsl.names import format_count
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.header import NOTE, HeaderInfo, TextRow, is_quantity
from fuzzydsl.tables.layout import NonDataRow, RawCells
from fuzzydsl.tables.options import TableOptions
from fuzzydsl.tables.repeated_headers import RepeatedHeaders, normalise_row
from fuzzydsl.tables.rows import RowBatch
from fuzzydsl.tables.summaries import SUMMARY_HINT, SUMMARY_LABEL, ColumnSums, is_sum_row

MAX_FOOTER_ROWS = 20
MAX_LISTED_ROWS = 10
FOOTER_HELP = "if it is data, use `--set table.footer=false`"
# The help line for each reason to skip a row.
SKIP_HELP = {
    "a title or units": "if it is data, name the header row with `--set table.header=N`, or 0 for none",
    "a repeated header, or its title or units": None,
    "a comment": "if it is data, remove the space after `#`",
    "an empty line": "if it is a missing value, write NA",
    "a summary": FOOTER_HELP,
    "a note": FOOTER_HELP,
}


@dataclass
class RowSelection:
    """The classification of one batch of `rows`."""

    rows: RowBatch
    is_data: Mask
    is_passed_through: Mask  # Not data, but copied to the output.
    section_ends: list[int] = field(default_factory=list)  # Where each concatenated file ends.
    skipped_row_numbers: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def skip_row(self, index: int, reason: str | None, is_passed_through: bool = True) -> None:
        """Exclude row `index` from the data. It is reported under `reason`, a key of `SKIP_HELP`, if any."""
        self.is_data[index], self.is_passed_through[index] = False, is_passed_through
        if reason:
            self.skipped_row_numbers[reason].append(int(self.rows.row_numbers[index]))

    def collect_non_data_rows(self) -> tuple[NonDataRow, ...]:
        """Return the non-data rows that are copied to the output, with their raw cells."""
        batch, indices = self.rows, np.flatnonzero(self.is_passed_through)
        raw_rows = zip(
            batch.row_numbers[indices].tolist(),
            batch.cell_counts[indices],
            batch.cells[indices].rows(),
            strict=True,
        )
        return tuple(NonDataRow(row_number, cells[:cell_count]) for row_number, cell_count, cells in raw_rows)


class RowFilter:
    """A classifier of the successive row batches of the file `name`.

    `header_info` locates the header in `top_rows`, the first rows of the file. `options` can disable footers.
    """

    def __init__(
        self, name: str, top_rows: Sequence[RawCells], header_info: HeaderInfo, options: TableOptions
    ) -> None:
        self.name, self.header_info, self.options = name, header_info, options
        self.headers = RepeatedHeaders(top_rows, header_info)
        self.unreported_top_numbers = [
            index + 1 for index in range(header_info.data_start) if self._resembles_data(top_rows, index)
        ]
        # The sums of the earlier batches: of all their rows, and of those since the last repeated header.
        self.table_sums: ColumnSums | None = None
        self.section_sums: ColumnSums | None = None

    def align_batches(self, batches: Iterable[RowBatch]) -> Iterator[RowBatch]:
        """Yield the rows of `batches`, divided so that no footer or title is separated from its context."""
        pending: list[RowBatch] = []
        for next_batch in batches:
            batch = RowBatch.concatenate([*pending, next_batch])
            if batch.is_last:
                yield batch
                return
            end = max(0, len(batch.row_numbers) - MAX_FOOTER_ROWS - len(self.headers.titles))
            start = max(0, end - 1)
            if len(header_indices := self.headers.find_candidates(batch.cells[start:-1])):
                end = start + int(header_indices[-1]) + 2
            if end:
                yield batch.slice_rows(slice(end))
            pending = [batch.slice_rows(slice(end, None))]

    def classify_rows(self, batch: RowBatch) -> RowSelection:
        """Return the selection of `batch` that excludes everything but data and unlabelled rows of sums."""
        row_count, empty_indices = len(batch.row_numbers), batch.find_empty_rows()
        selection = RowSelection(batch, np.ones(row_count, bool), np.zeros(row_count, bool))
        selection.is_data[empty_indices] = False
        is_empty = ~selection.is_data
        self._exclude_repeated_headers(selection)
        self._exclude_comments(selection)
        if batch.is_last:
            selection.section_ends.append(row_count)
        if self.options.footer:
            for start, end in zip([0, *selection.section_ends], selection.section_ends, strict=False):
                self._exclude_footer(selection, start, end)
        data_indices = np.flatnonzero(selection.is_data)
        last_index = data_indices.max(initial=0) if batch.is_last else row_count
        selection.is_passed_through[:last_index] |= (is_empty & (batch.cell_counts > 1))[:last_index]
        if batch.cells.width == 1:  # An empty line between two values may be a missing value.
            row_numbers = batch.row_numbers[~is_empty]
            is_data = selection.is_data[~is_empty]
            precedes_empty = (np.diff(row_numbers) > 1) & is_data[:-1] & is_data[1:]
            selection.skipped_row_numbers["an empty line"] += (row_numbers[:-1][precedes_empty] + 1).tolist()
        return selection

    def exclude_sum_rows(self, selection: RowSelection, columns: list[Array]) -> bool:
        """Exclude the last data row of each section if it equals the sums, and return whether any does.

        `columns` holds numeric columns of the data rows of `selection`.
        """
        if not columns:
            return False
        batch, data_indices = selection.rows, np.flatnonzero(selection.is_data)
        empty_sums = ColumnSums.from_columns(columns, slice(0))
        table_sums, section_sums = self.table_sums or empty_sums, self.section_sums or empty_sums
        start, has_sum_row = 0, False
        for end in np.searchsorted(data_indices, selection.section_ends).tolist():
            if end > start:
                footer_start = end - 1  # A row such as `Mean` may precede the sums.
                while footer_start > max(start, end - 4) and _has_summary_label(
                    batch, data_indices[footer_start - 1]
                ):
                    footer_start -= 1
                sums = ColumnSums.from_columns(columns, slice(start, footer_start))
                table_sums, section_sums = table_sums.merge(sums), section_sums.merge(sums)
                last_row = np.array([column[end - 1] for column in columns])
                has_label = any(map(SUMMARY_HINT.search, batch.get_texts(data_indices[end - 1])))
                if any(
                    is_sum_row(last_row, preceding_sums, has_label)
                    for preceding_sums in (section_sums, table_sums)
                ):
                    for index in data_indices[footer_start:end]:
                        selection.skip_row(index, "a summary")
                    has_sum_row = True
                else:
                    table_sums = table_sums.merge(ColumnSums.from_columns(columns, slice(footer_start, end)))
            start, section_sums = end, empty_sums
        sums = ColumnSums.from_columns(columns, slice(start, None))
        self.table_sums, self.section_sums = table_sums.merge(sums), section_sums.merge(sums)
        return has_sum_row

    def report_skipped_rows(self, selection: RowSelection) -> None:
        """Issue one warning for each reason to skip rows of `selection`."""
        skipped_row_numbers = {
            "a title or units": self.unreported_top_numbers,
            **selection.skipped_row_numbers,
        }
        self.unreported_top_numbers = []
        for reason, row_numbers in skipped_row_numbers.items():
            if row_numbers:
                listed_numbers = ", ".join(map(str, sorted(row_numbers)[:MAX_LISTED_ROWS]))
                if len(row_numbers) > MAX_LISTED_ROWS:
                    listed_numbers += f" and {format_count(len(row_numbers) - MAX_LISTED_ROWS, 'later row')}"
                subject = (
                    f"rows {listed_numbers} were each"
                    if len(row_numbers) > 1
                    else f"row {listed_numbers} was"
                )
                warn(
                    "skipped-row",
                    f"{subject} skipped as {reason}",
                    help=SKIP_HELP[reason],
                    location=self.name,
                )

    def _resembles_data(self, top_rows: Sequence[RawCells], index: int) -> bool:
        """Return whether row `index` of `top_rows`, which precedes the data, has the form of a data row."""
        header_index, row = (
            self.header_info.header_index,
            [cell_syntax.unquote_cell(cell) for cell in top_rows[index]],
        )
        if index == header_index or not any(row):
            return False
        if header_index is not None and index > header_index:  # Units, unless it has a label or only NA.
            texts = {
                column_index: text
                for column_index, text in enumerate(row)
                if not cell_syntax.is_missing_text(text)
            }
            has_label = not self.header_info.quantity_columns.issuperset(texts) and not "".join(
                row
            ).startswith("--")
            return has_label or not texts
        if self.options.header:
            return False
        names = self.headers.names or normalise_row(top_rows[self.header_info.data_start])
        has_number = any(
            is_quantity(row[column_index])
            for column_index in self.header_info.quantity_columns
            if column_index < len(row)
        )
        is_full = sum(map(bool, row)) >= max(2, sum(map(bool, names))) and not NOTE.match(row[0])
        return len(row) >= len(names) and (has_number or (is_full and len(row) == len(names)))

    def _exclude_repeated_headers(self, selection: RowSelection) -> None:
        """Exclude each repetition of the header with its titles and units, and record the section ends."""
        batch, headers, reason = selection.rows, self.headers, "a repeated header, or its title or units"
        section_start = 0
        for index in headers.find_candidates(batch.cells).tolist():
            row = normalise_row(batch.cells.row(index))
            if headers.is_reordered(row) and (self.header_info.quantity_columns or len(row) > 2):
                message = "this row repeats the header with its columns in a different order"
                help_text = "give the concatenated tables the same column order"
                raise make_error(
                    "reordered-header",
                    message,
                    help=help_text,
                    location=f"{self.name}, row {batch.row_numbers[index]}",
                )
            if row != headers.names:
                continue
            selection.skip_row(index, reason, is_passed_through=False)
            if (
                index + 1 < len(batch.row_numbers)
                and normalise_row(batch.cells.row(index + 1)) == headers.units
            ):
                selection.skip_row(index + 1, reason, is_passed_through=False)
            indices_above = section_start + np.flatnonzero(selection.is_data[section_start:index])[::-1]
            for distance, title_index in enumerate(indices_above[: max(1, len(headers.titles))].tolist(), 1):
                title, is_short = (
                    normalise_row(batch.cells.row(title_index)),
                    batch.cell_counts[title_index] < len(row),
                )
                if not (title and headers.is_title(title, distance, is_short)):
                    break
                selection.skip_row(title_index, reason, is_passed_through=False)
            selection.section_ends.append(section_start := index)

    def _exclude_comments(self, selection: RowSelection) -> None:
        """Exclude the rows that start with `# ` and have no number in a later cell."""
        batch = selection.rows
        for index in batch.cells.to_series().str.contains(r'^"?#(?: |$)').arg_true():
            texts = batch.get_texts(index)
            if selection.is_data[index] and not any(map(is_quantity, texts[1:])):
                selection.skip_row(index, "a comment" if len(texts) > 1 and texts[-1] else None)

    def _exclude_footer(self, selection: RowSelection, start: int, end: int) -> None:
        """Exclude the notes and labelled summaries at the end of the section from row `start` to `end`."""
        batch, is_data = selection.rows, selection.is_data
        for index in reversed((start + np.flatnonzero(is_data[start:end])[1:][-MAX_FOOTER_ROWS:]).tolist()):
            texts = batch.get_texts(index)
            column_index, label = next(
                ((text_index, text) for text_index, text in enumerate(texts) if text), (0, "")
            )
            is_separated = (
                not is_data[index - 1] or batch.row_numbers[index] > batch.row_numbers[index - 1] + 1
            )
            if SUMMARY_LABEL.fullmatch(label) and any(map(is_quantity, texts)):
                # A label that recurs is a category, such as the measure `mean` in a long table.
                if batch.cells.to_series(column_index)[start:end].str.contains(label, literal=True).sum() > 1:
                    break
                selection.skip_row(index, "a summary")
            elif self._is_note(texts, column_index, is_separated):
                is_certain = not any(texts[column_index + 1 :]) and NOTE.match(label)
                selection.skip_row(
                    index, None if is_certain or batch.cell_counts[index] < len(texts) else "a note"
                )
            else:
                break

    def _is_note(self, texts: TextRow, column_index: int, is_separated: bool) -> bool:
        """Return whether `texts` is a note such as `Source: the 2020 census`, with no quantities after it."""
        label = texts[column_index]
        if len(texts) < 2 or column_index > 1 or is_quantity(label) or cell_syntax.is_missing_text(label):
            return False
        if any(map(is_quantity, texts[column_index + 1 :])) or not self.header_info.quantity_columns:
            return False
        if NOTE.match(label):
            return True
        is_alone = not any(texts[column_index + 1 :])
        return (
            is_alone and " " in label and (is_separated or column_index in self.header_info.quantity_columns)
        )


def _has_summary_label(batch: RowBatch, index: int) -> bool:
    return bool(SUMMARY_LABEL.fullmatch(next(filter(None, batch.get_texts(index)), "")))
