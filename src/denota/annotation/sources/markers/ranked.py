"""The best markers of each type, from a table that has many: a test's results, or a database."""

import re

import pandas as pd

MOST_MARKERS = 20
SIGNIFICANT = 0.05
HOUSEKEEPING = re.compile(r"(?i)M?RP[LS]P?\d+[AXYL]?\d?|RPSA|MT-.*|MALAT1")
"""Ribosomal and mitochondrial genes lead many rankings, and tell more of a cell's quality than of its type."""
FULL_FOLD = 4.0
"""A larger log fold change is that of a gene seen in a few cells, and is no better."""


def numbers(fields: pd.Series) -> pd.Series:
    """With either decimal mark. NaN for other text."""
    return pd.to_numeric(fields.astype(str).str.replace(",", "."), errors="coerce")


def strongest(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows to keep, and the decisions made. The columns are heading keys, with `_type`, `_gene` and `_sign`."""
    fold = _column(table, r"avg(log2?fc|diff)|logfoldchanges?|log2?(fc|foldchange)")
    score = _column(table, "scores?")
    if fold is not None or (score is not None and _column(table, "pvals?(adj)?") is not None):
        return _of_test(table, fold, score)
    if "canonicalmarker" in table:  # PanglaoDB
        reported = pd.concat(
            [numbers(table[key]) for key in table.filter(like="sensitivity")] or [table["_sign"]], axis=1
        )
        ubiquity = _column(table, "ubiquitousnessindex")
        merit = reported.max(axis=1).fillna(0) - (0 if ubiquity is None else ubiquity.fillna(0))
        merit += 0.25 * (numbers(table["canonicalmarker"]) == 1)
        return _top(table, merit), [f"kept up to {MOST_MARKERS} markers of each type, the most sensitive and specific."]
    if {"cellname", "celltype"} <= set(table.columns):  # CellMarker, with a row for each report
        normal = table["celltype"].str.lower() != "cancer cell"
        table = table[normal | ~normal.groupby(table["_type"]).transform("any")]
        table = table[~table["_gene"].isin(["", "NA"])]
        pairs = table["_type"] + "\t" + table["_gene"].str.upper()
        reports = pairs.map(pairs.value_counts())[~pairs.duplicated()]
        return _top(table, reports), [f"kept up to {MOST_MARKERS} markers of each type, the most often reported."]
    return table, []


def _of_test(table: pd.DataFrame, fold: pd.Series | None, score: pd.Series | None) -> tuple[pd.DataFrame, list[str]]:
    """A good marker is both much higher in its type and found in many more of its cells."""
    merit = pd.Series(1.0, table.index) if fold is None else fold.clip(0, FULL_FOLD)
    merit = merit.mask(table["_gene"].map(HOUSEKEEPING.fullmatch).notna(), 0)
    inside, outside = _column(table, "pct1|pctnzgroup"), _column(table, "pct2|pctnzreference")
    if inside is not None and outside is not None:
        merit *= (inside - outside).clip(lower=0.01)
    elif score is not None:
        merit *= score.clip(lower=0)
    if (adjusted := _column(table, "pvals?adj|padj|adjpval(ue)?|fdr|qval(ue)?")) is not None:
        passed = (adjusted < SIGNIFICANT) & (merit > 0)
        # A type of a few cells may have no significant gene.
        merit = merit.where(passed | ~passed.groupby(table["_type"]).transform("any"), 0)
    return _top(table, merit[merit > 0]), [f"kept the {MOST_MARKERS} most clearly raised genes of each type."]


def _top(table: pd.DataFrame, merit: pd.Series) -> pd.DataFrame:
    """Types stay in the order of the file."""
    place = merit.groupby(table["_type"]).rank(method="first", ascending=False)
    return table.loc[place.index[place <= MOST_MARKERS]]


def _column(table: pd.DataFrame, pattern: str) -> pd.Series | None:
    return next((numbers(table[key]) for key in table.columns if re.fullmatch(pattern, key)), None)
