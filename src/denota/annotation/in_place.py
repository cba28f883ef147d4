"""Putting an annotation into an AnnData."""

import re
import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_matrix

from denota.annotation.annotator import Annotator
from denota.annotation.prediction.study import SampleColumn, Study, open_files
from denota.annotation.results import Annotation
from denota.annotation.sources import general
from denota.annotation.sources.finding import read_saved
from denota.errors import DenotaError, DenotaWarning
from denota.io.output.placement import add_in_place, check_writable
from denota.io.sheet import Sheet
from denota.options import ReadOptions


def annotate(
    adata: AnnData,
    model: Annotator | str | PathLike[str] = general.NAME,
    *,
    layer: str | None = None,
    sample: SampleColumn = None,
    sheet: Sheet | None = None,
    per_cell: bool = False,
    clusters: str | None = None,
    groupby: str | None = None,
    orthologs: str | PathLike[str] | None = None,
    key_added: str = "denota",
    client: Any = None,
) -> None:
    """Give each cell a type from the model's reference, or from the built-in model.

    Writes each column of cells.csv as `obs[f"{key_added}_{column}"]`, the embedding as `obsm[f"X_{key_added}"]` and
    the probabilities as `obsm[f"{key_added}_probabilities"]`. `uns[key_added]` holds `params`, the `types` that name
    the probabilities' columns, the `verdict`, the decisions, the warnings and the summary tables. The columns of a
    sample `sheet` go into `obs` under their own names.
    """
    check_writable(adata, "annotate")
    if isinstance(model, str | PathLike) and (saved := read_saved(model)).kind == Annotator.kind:
        model = Annotator.restore(saved)
    if not isinstance(model, Annotator):
        raise DenotaError(
            f"`model` must be an Annotator, not a {type(model).__name__}. Call Annotator().fit, or denota.load."
        )
    model.check_fitted()
    files = open_files(
        adata, model.genes_, ReadOptions(layer=layer, orthologs=None if orthologs is None else Path(orthologs))
    )
    study = Study.of(files, sample=sample, sheet=sheet, clusters=clusters, groupby=groupby)
    result = model.annotate(study, per_cell=per_cell, markers=False, client=client)
    add_in_place(adata, study.cells, **annotation_slots(result, study, key_added))
    for line in result.warnings:
        warnings.warn(line, DenotaWarning, stacklevel=2)


def annotation_slots(result: Annotation, study: Study, key: str = "denota") -> dict[str, Any]:
    """The `obs`, `obsm` and `uns` to add, and the columns of an earlier annotation to remove.

    Types are values and never keys, as a key cannot hold a slash.
    """
    obsm = {f"{key}_probabilities": _probabilities(result), f"X_{key}": result.embedding}
    obsm[f"X_{key}_umap"] = result.layout
    uns = {
        "params": result.params,
        "verdict": result.verdict,
        "types": list(result.cells["best_guess"].cat.categories),
        "levels": result.levels,
        "decisions": result.decisions,
        "warnings": result.warnings,
    } | ({} if result.fits is None else {"fits": result.fits})
    obs = result.cells.drop(columns=result.metadata).add_prefix(f"{key}_")
    obs.columns = obs.columns.str.replace("/", "_")
    # scanpy's plots fail on a category that has no cells.
    for name in obs.select_dtypes("category"):
        obs[name] = obs[name].array.remove_unused_categories()
    optional = re.compile(rf"{re.escape(key)}_(novel_group|cluster|cluster_label|sample|(label|confidence)_.+)")
    stale = [name for name in study.cells.obs if optional.fullmatch(str(name)) and name not in obs]
    for name in study.from_sheet:
        obs[name] = study.cells.obs[name].array
    return {"obs": obs, "stale": stale, "obsm": obsm, "uns": {key: uns | result.summaries()}}


def _probabilities(result: Annotation) -> np.ndarray | csr_matrix:
    """Cells by types. Where only each cell's likeliest types were kept, a sparse matrix of those."""
    if result.probabilities is not None:
        return result.probabilities.to_numpy()
    top = result.top_probabilities
    assert top is not None
    codes = np.column_stack([top[name].cat.codes for name in top.columns[::2]])
    starts, shape = np.arange(len(top) + 1) * codes.shape[1], (len(top), len(top["type_1"].cat.categories))
    return csr_matrix((top.iloc[:, 1::2].to_numpy().ravel(), codes.ravel(), starts), shape).sorted_indices()
