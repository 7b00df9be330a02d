"""Tables and series, whose noise differs from column to column. `api.py` is the entry."""

from unmingle.table.api import decompose

__all__ = ["decompose"]
