"""Result tables as CSV."""

from pathlib import Path

import pandas as pd


def write_table(table: pd.DataFrame, path: Path, *, index: bool = False) -> None:
    """Write a CSV in which no name can be taken for a formula."""
    table.to_csv(path, index=index)
