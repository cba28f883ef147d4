"""`contrast`: from annotated cells to what differs between two conditions."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from denota.analysis.contrast.abundance import abundance_table, cell_counts
from denota.analysis.contrast.genes import (
    gene_tables,
    missing_gene_warnings,
    mixture_warnings,
    responses,
    sum_counts,
    type_warnings,
)
from denota.analysis.contrast.labels import CellTypes
from denota.analysis.contrast.results import Contrast
from denota.analysis.contrast.study import Model, Study, spelled, two_groups
from denota.analysis.pseudobulk import CAUTIOUS_PRIOR_FREEDOM, FEWEST_CELLS
from denota.cells.cells import Cells
from denota.cells.names import heading_key
from denota.cells.samples import find_samples
from denota.errors import DenotaError, DenotaWarning, listing
from denota.io.labels.reading import LabelSource
from denota.io.reading import Data, open_cells
from denota.io.sheet import Sheet, join_sheet
from denota.options import ReadOptions

DONORS = re.compile(r"(donor|patient|subject|individual|participant|mouse|animal)(id)?")
MOST_TYPES = 1000
MOST_SAMPLES = 10_000
"""More values than these are cells' own, such as barcodes or scores."""


def contrast(
    data: Data,
    *,
    condition: str,
    sample: str | None = None,
    labels: LabelSource | None = None,
    groups: Sequence[object] | None = None,
    covariates: str | Sequence[str] = (),
    level: str | None = None,
    label_column: str | None = None,
    sheet: Sheet | None = None,
    progress: bool = False,
    **options: Any,
) -> Contrast:
    """Test which types change in abundance between two conditions, and which genes respond in each type.

    The data is read once, block by block, and is not changed.

    Parameters
    ----------
    data
        Observed counts: an AnnData, a file or a folder of samples.
    condition
        The column of conditions.
    sample
        The column of biological replicates, such as donors. The test is paired where they have both conditions.
    labels
        The types: a column, a table such as cells.csv, or a Series by barcode. By default, those of `denota.annotate`.
    groups
        The two conditions, A and B. A fold is A over B.
    covariates
        Columns to adjust for, each with one value for a sample in a condition.
    level
        A coarser level of the annotation's hierarchy.
    label_column
        The column of a table of labels.
    sheet
        A table with a row for each sample. Its columns can be the condition, the sample and covariates.
    **options
        Overrides for how the data is read, as in `denota.read`.
    """
    cells = join_sheet(open_cells(data, ReadOptions(**options)), sheet, sample).cells
    if cells.layer == "denoised":
        raise DenotaError("Denoised values share information between samples, so a test needs the observed counts.")
    condition = spelled(condition, cells.obs.columns)
    given = cells.column(condition, "condition")
    conditions = two_groups(given, groups, condition)
    covariates = [
        spelled(name, cells.obs.columns) for name in ([covariates] if isinstance(covariates, str) else covariates)
    ]
    for name in covariates:
        cells.column(name, "covariates")
    types = CellTypes.read(cells, labels, label_column, level)
    samples, sample, on_samples = _samples(cells, sample)
    _check_size(types.labels, MOST_TYPES, "labels")
    _check_size(samples, MOST_SAMPLES, "sample")
    samples[types.labels.isna()] = np.nan
    study = Study.read(cells, conditions, samples, covariates)
    model = study.model(np.arange(len(study.units)))

    abundance, doubts = abundance_table(study, model, types)
    bulks, units = sum_counts(cells, study, types.labels, progress)
    genes, by_type = gene_tables(bulks, units, study, abundance.set_index("label")["cells"], not model.flaw)
    described = _describe(study, model, condition, sample)
    result = Contrast(
        genes,
        abundance,
        by_type,
        responses(genes, bulks),
        _shares(study, types.labels),
        bulks,
        study.groups,
        _methods(described),
        [*cells.decisions, *types.decisions, *on_samples, *_others(given, conditions, condition), described],
        [
            *_study_warnings(cells, model),
            *missing_gene_warnings(bulks),
            *doubts,
            *type_warnings(by_type, [model.flaw]),
            *mixture_warnings(by_type, abundance),
        ],
    )
    for warning in result.warnings:
        warnings.warn(warning, DenotaWarning, stacklevel=2)
    return result


def _samples(cells: Cells, sample: str | None) -> tuple[pd.Categorical, str | None, list[str]]:
    """Each cell's sample, the column that it came from, and the decisions."""
    # Libraries of one donor are no replicates, so donors come before whatever else names samples.
    donors = [name for name in cells.obs if DONORS.fullmatch(heading_key(name)) and cells.obs[name].nunique() > 1]
    found = find_samples(cells, spelled(sample, cells.obs.columns) if sample else next(iter(donors), None))
    if found.column is None:
        return found.groups.copy(), None, list(found.decisions)
    samples, lines = cells.column(found.column, "sample"), []
    if sample is None:
        advice = "" if donors else " If some share a donor, name the column of donors instead."
        lines.append(f"The replicates are those of the column {found.column!r} (`sample=`).{advice}")
    if missing := int(samples.isna().sum()):
        lines.append(f"Cells without a {found.column!r} are left out: {missing:,}.")
    return samples, found.column, lines


def _others(given: pd.Categorical, conditions: pd.Categorical, condition: str) -> list[str]:
    left_out = pd.Series(given[conditions.isna()], dtype=object).fillna("missing")
    line = f"Cells whose {condition!r} is {listing(left_out.unique(), 10)} are left out: {len(left_out):,}."
    return [line] if len(left_out) else []


def _check_size(values: pd.Categorical, most: int, parameter: str) -> None:
    if len(values.categories) > most:
        raise DenotaError(
            f"`{parameter}=` has {len(values.categories):,} values ({listing(values.categories, 3)}), past the limit "
            f"of {most:,}. Is it the right column?"
        )


def _shares(study: Study, labels: pd.Categorical) -> pd.DataFrame:
    counts = cell_counts(study, labels)
    unit, label = np.nonzero(np.broadcast_to(counts.any(axis=0), counts.shape))
    cells = counts[unit, label]
    table = study.units.iloc[unit].reset_index(drop=True)
    return table.assign(label=labels.categories[label], cells=cells, share=cells / counts.sum(axis=1)[unit])


def _study_warnings(cells: Cells, model: Model) -> list[str]:
    lines = [f"There are effects but no p-values: {model.flaw}."] if model.flaw else []
    if cells.values == "normalised":
        lines.append(f"{cells.name} has normalised values, whose precision is not known. Give the counts if you can.")
    return lines


def _describe(study: Study, model: Model, condition: str, sample: str | None) -> str:
    sizes = study.units["condition"].value_counts()
    first, second = (f"{group!r} (n = {sizes[group]:,})" for group in study.groups)
    text = f"Fold changes are {first} over {second} of {condition!r}"
    text += f", with each {sample!r} as a replicate" if sample else ", with no column of samples"
    text += ", paired" if model.paired else ""
    kinds = {name: "a slope" if values.dtype.kind == "f" else "groups" for name, values in study.covariates.items()}
    covariates = ", ".join(f"{name!r} (as {kind})" for name, kind in kinds.items())
    return f"{text}, and the covariates {covariates}." if covariates else f"{text}."


def _methods(described: str) -> str:
    return (
        f"{described} For each cell type, observed counts were summed over each sample's cells in each condition, "
        f"where there were at least {FEWEST_CELLS}. Genes with enough counts were normalised by TMM (Robinson and "
        "Oshlack 2010) and tested by a moderated t-test (Smyth 2004) with voom precision weights (Law et al. 2014). "
        f"To guard against hypervariable genes, each was also tested with at most {CAUTIOUS_PRIOR_FREEDOM} prior "
        "degrees of freedom. The larger p-value was adjusted (Benjamini and Hochberg 1995) within each type and over "
        "all types, and the larger result was kept. The types' shares of each sample were logit-transformed and "
        "tested by a precision-weighted moderated t-test with the same design, after Phipson et al. (2022), and "
        "adjusted over the types."
    )
