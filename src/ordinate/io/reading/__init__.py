"""Tables from files as people really save them."""

from ordinate.io.reading.table_file import TableFile, read_table

__all__ = ["TableFile", "read_table"]
