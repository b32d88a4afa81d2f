"""Time columns: detecting them, parsing them into a calendar, and sorting a table by them."""

from fuzzydsl.tables.time.detection import add_index_columns
from fuzzydsl.tables.time.index import TimeIndex, sort_by_time
from fuzzydsl.tables.time.parsing import parse_time
from fuzzydsl.tables.time.row_order import RowOrder, find_row_order, find_stated_columns

__all__ = [
    "RowOrder",
    "TimeIndex",
    "add_index_columns",
    "find_row_order",
    "find_stated_columns",
    "parse_time",
    "sort_by_time",
]
