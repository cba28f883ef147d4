"""The table of barcodes, summed up by sample."""

import pandas as pd

MEDIANS = ("counts", "genes", "mito_share", "ambient")
MEASURES = (*MEDIANS, "empty", "doublet_score", "doublet")


def by_sample(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each sample of `denota.qc`'s table, with any columns of the sheet. Medians leave out empty droplets."""
    samples = pd.Categorical(table["sample"] if "sample" in table else ["all"] * len(table))
    real = ~table["empty"].to_numpy()
    barcodes, cells = table.groupby(samples, observed=False), table[real].groupby(samples[real], observed=False)
    summary = pd.DataFrame(
        {
            "barcodes": barcodes.size(),
            "empty": barcodes["empty"].sum(),
            "cells": cells.size(),
            "doublets": cells["doublet"].sum(),
            "doublet_share": cells["doublet"].mean(),
        }
    )
    medians = cells[list(MEDIANS)].median().add_prefix("median_")
    sheet = barcodes[[name for name in table if name not in (*MEASURES, "sample")]]
    # Samples that are coarser than the sheet's rows have no one value.
    described = sheet.first().where(sheet.nunique() == 1)
    return pd.concat([summary, medians, described], axis=1).rename_axis("sample")
