"""The genes that respond in each type, from one pass over the counts."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from denota.analysis.contrast.results import MEASURED, SIGNIFICANT
from denota.analysis.contrast.study import Study
from denota.analysis.linear_models import adjusted
from denota.analysis.pseudobulk import FEWEST_CELLS, FEWEST_COUNTS, add_to_sums, differential_expression
from denota.annotation.prediction import UNKNOWN
from denota.cells.cells import Cells
from denota.cells.genes.coverage import measured_genes
from denota.errors import listing
from denota.progress import track

PATTERNS = ("all", "some", "one")
STATISTICS = ("log2_fold", "p", "p_adj", "t", "log2_cpm", "p_cautious")
ELSEWHERE, MOST_ELSEWHERE = 0.5, 1.0
"""A gene responds in one type alone if its log2 fold in each other is under this share of that type's, and under
this size. Otherwise the others may only lack the cells to show it."""


def sum_counts(cells: Cells, study: Study, labels: pd.Categorical, progress: bool) -> tuple[AnnData, np.ndarray]:
    """The pseudobulks that have enough cells, type by type, and the unit of each.

    Where some file lacks a gene, their layer `measured` says which of the sums are complete.
    """
    units = len(study.units)
    codes = np.where(study.unit_of_cell >= 0, labels.codes.astype(int) * units + study.unit_of_cell, -1)
    found, sizes = np.unique(codes[codes >= 0], return_counts=True)
    found, sizes = found[sizes >= FEWEST_CELLS], sizes[sizes >= FEWEST_CELLS]
    # Cells that take no part go to a spare last row, which is quicker than taking them out of each block.
    bulks = np.where(np.isin(codes, found), np.searchsorted(found, codes), len(found))
    sums = np.zeros((len(found) + 1, cells.n_genes), np.uint32 if cells.values == "whole" else np.float32)
    for rows, block in track(cells.blocks(), "Summing", total=len(cells.ranges()), show=progress):
        if sums.dtype.kind == "u":  # only a sample of the cells was seen to be whole
            np.rint(block.data, out=block.data)
        add_to_sums(sums, block, bulks[rows.start : rows.stop])

    label, unit = np.divmod(found, units)
    obs = study.units.iloc[unit].assign(cells=sizes)
    obs.insert(0, "label", pd.Categorical.from_codes(label, labels.categories))
    for name, values in study.covariates.items():
        obs[f"{name}_covariate" if name in obs else name] = values.array[unit]
    names = [" | ".join(parts) for parts in zip(obs["label"], obs["sample"], obs["condition"], strict=True)]
    summed = AnnData(sums[:-1], obs.set_axis(names), pd.DataFrame(index=_distinct(cells.gene_names)))
    if (measured := measured_genes(cells, bulks, len(found) + 1)) is not None and not measured[:-1].all():
        summed.layers[MEASURED] = measured[:-1]
    return summed, unit


def _distinct(names: pd.Index) -> pd.Index:
    """Repeated symbols numbered as AnnData numbers them, since a ranked list needs each name once."""
    return make_index_unique(pd.Index(names, dtype=object).rename(None))


def gene_tables(
    bulks: AnnData, units: np.ndarray, study: Study, sizes: pd.Series, has_p_values: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of genes and that of types. `sizes` has the cells of each type."""
    parts, summaries, codes = [], [], bulks.obs["label"].cat.codes.to_numpy()
    for label, size in sizes.items():
        rows = slice(*np.searchsorted(codes, bulks.obs["label"].cat.categories.get_loc(label) + np.arange(2)))
        inside = study.inside[units[rows]]
        sides = {"samples_a": int(inside.sum()), "samples_b": int((~inside).sum())}
        summary = {"label": label, "cells": size, **sides, "paired": False, "genes": 0}
        if label == UNKNOWN:
            note = "its cells may be of several types"
        elif not all(sides.values()):
            note = f"a condition has no sample with {FEWEST_CELLS} of its cells"
        else:
            model = study.model(units[rows])
            measured = bulks.layers[MEASURED][rows] if MEASURED in bulks.layers else None
            test = differential_expression(bulks.X[rows], model.design, measured)
            part = pd.DataFrame(vars(test)).rename(columns={"genes": "gene"}).assign(label=label)
            if model.flaw or not has_p_values:
                part[["t", "p", "p_cautious"]] = np.nan
            parts.append(part.iloc[np.lexsort([-part["log2_fold"].abs(), part["p"]])])
            summary |= {"paired": model.paired, "genes": len(part)}
            note = model.flaw if len(part) else "it has too few counts"
        summaries.append(summary | {"note": note})

    genes = _joined(parts, bulks.var_names)
    types, found = pd.DataFrame(summaries), genes[genes["p_adj"] < SIGNIFICANT]
    for name, side in {"up": found["log2_fold"] > 0, "down": found["log2_fold"] < 0}.items():
        types.insert(
            types.shape[1] - 1, name, found["label"][side].value_counts().reindex(sizes.index, fill_value=0).array
        )
    return genes, types


def _joined(parts: list[pd.DataFrame], names: pd.Index) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame({"label": [], "gene": []}, dtype=object).reindex(columns=["label", "gene", *STATISTICS])
    genes = pd.concat(parts, ignore_index=True)
    # Adjusted within types alone, a study of many types would nearly always find something. Adjusted over all alone,
    # a type that does not respond would gain false genes from those that do.
    within = np.concatenate([adjusted(part["p_cautious"].to_numpy()) for part in parts])
    genes["p_adj"] = np.maximum(within, adjusted(genes["p_cautious"].to_numpy()))
    return genes.assign(gene=names.to_numpy()[genes["gene"]])[["label", "gene", *STATISTICS]]


def _pooled_folds(bulks: AnnData, genes: pd.Index) -> np.ndarray:
    """Rough log2 folds (types, genes) from all samples' counts together, which serve where a gene is too low to test.

    They are 0 where even those counts are too few.
    """
    columns, totals = bulks.var_names.get_indexer(genes), bulks.X.sum(axis=1, dtype=float)
    measured = bulks.layers[MEASURED][:, columns] if MEASURED in bulks.layers else np.ones((len(totals), 1), bool)
    counts = bulks.X[:, columns] * measured
    labels, sides = (bulks.obs[name].cat.codes.to_numpy() for name in ("label", "condition"))
    folds = np.zeros((len(bulks.obs["label"].cat.categories), len(genes)))
    for code in np.unique(labels):
        pools = [(labels == code) & (sides == side) for side in (0, 1)]
        depths = np.array([totals[pool] @ measured[pool] for pool in pools])
        sums = np.array([counts[pool].sum(axis=0) for pool in pools])
        known, depths = depths.all(axis=0) & (sums.sum(axis=0) >= FEWEST_COUNTS), depths.clip(min=1)
        first, second = np.log2(sums / depths + 0.5 / depths.min(axis=0))
        folds[code] = np.where(known, first - second, 0)
    return folds


def responses(genes: pd.DataFrame, bulks: AnnData) -> pd.DataFrame:
    """For each gene that responds somewhere, whether it does so in all types, in some or in one."""
    tested = genes[genes["p"].notna()]
    n_types = tested["label"].nunique()
    tested = tested[tested["gene"].isin(tested.loc[tested["p_adj"] < SIGNIFICANT, "gene"])]
    is_found = tested["p_adj"] < SIGNIFICANT
    table = (
        tested[is_found]
        .groupby("gene")
        .agg(
            responding=("p", "size"),
            labels=("label", "; ".join),
            log2_fold=("log2_fold", "mean"),
            p_adj=("p_adj", "min"),
        )
    )
    table.insert(0, "tested", tested["gene"].value_counts().reindex(table.index))
    # Each type's fold, as a share of the mean fold of those that respond.
    relative = tested["log2_fold"] / table["log2_fold"].reindex(tested["gene"]).to_numpy()
    one_way = relative.groupby(tested["gene"]).min().reindex(table.index) > 0
    folds = _pooled_folds(bulks, table.index)
    places = bulks.obs["label"].cat.categories.get_indexer(tested["label"]), table.index.get_indexer(tested["gene"])
    folds[places] = tested["log2_fold"].where(~is_found, 0)
    elsewhere = (folds * np.sign(table["log2_fold"].to_numpy())).max(axis=0)
    in_all = one_way & (table["responding"] > max(1, n_types / 2))
    in_one = (table["responding"] == 1) & (elsewhere < np.minimum(ELSEWHERE * table["log2_fold"].abs(), MOST_ELSEWHERE))
    table.insert(0, "pattern", pd.Categorical(np.select([in_all, in_one], ["all", "one"], "some"), PATTERNS))
    return table.sort_values(["pattern", "responding", "p_adj"], ascending=[True, False, True]).reset_index()


def mixture_warnings(types: pd.DataFrame, abundance: pd.DataFrame) -> list[str]:
    """Name the labels with genes that no cell has for sure, such as the ancestors of ambiguous cells."""
    mixed = types["label"][(types["genes"] > 0) & (abundance.get("share_ok", 1) == 0)]
    line = (
        f"No cell of {listing(mixed, 60)} has the status ok, so each label may be a mixture of types, whose fold "
        "changes can come from a shift among them. Where the model has levels, `level=` compares whole classes."
    )
    return [line] if len(mixed) else []


def missing_gene_warnings(bulks: AnnData) -> list[str]:
    """Say that some files lack genes, and name the most expressed of those that a whole condition lacks."""
    if MEASURED not in bulks.layers:
        return []
    measured, sides = bulks.layers[MEASURED], bulks.obs["condition"].cat.codes.to_numpy()
    line = (
        f"{(~measured.all(axis=0)).sum():,} genes are not in every sample's file. Each is tested among the samples "
        "that have it."
    )
    one_sided = measured[sides == 0].any(axis=0) != measured[sides == 1].any(axis=0)
    if one_sided.any():
        totals = pd.Series(bulks.X.sum(axis=0, dtype=float), bulks.var_names)[one_sided]
        line += (
            f" One condition has none for {len(totals):,}, which are not tested: "
            f"{listing(totals.sort_values(ascending=False).index, 10)}."
        )
    advice = "If each file was cut to its expressed genes, give the uncut ones: a gene that switches on may be missed."
    return [f"{line} {advice}"]


def type_warnings(types: pd.DataFrame, said: Iterable[str]) -> list[str]:
    """Name each type that has no genes or no p-values, for any reason other than those `said` of the whole study."""
    lacking = types[~types["note"].isin(["", *said])]
    return [
        f"Genes have {'effects but no p-values' if some else 'not been compared'} in {listing(rows['label'], 60)}: "
        f"{f'among samples with {FEWEST_CELLS} of its cells, ' if some else ''}{note}."
        for (some, note), rows in lacking.groupby([lacking["genes"] > 0, "note"])
    ]
