"""Reading and writing tables: delimited text, workbooks, Parquet, frames and arrays.

Polars is imported only when a file or a column of text needs it.
"""

from fuzzydsl.tables.options import TableOptions
from fuzzydsl.tables.reading import as_table, read_batches, read_table
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.writing import write_batches, write_table

__all__ = ["Table", "TableOptions", "as_table", "read_batches", "read_table", "write_batches", "write_table"]
