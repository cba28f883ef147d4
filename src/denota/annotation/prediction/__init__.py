"""From a trained model and a query to the table of cells."""

UNKNOWN = "Unknown"
STATUSES = ["ok", "ambiguous", "atypical", "novel", "doublet", "low_counts"]
UNNAMED = ["novel", "low_counts"]
"""The statuses whose label is `UNKNOWN`."""
SURE = 0.92
"""The least confidence of a cell whose status is `ok`, and of an ancestor that stands in for its type."""
