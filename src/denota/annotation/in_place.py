"""Putting an annotation into an AnnData."""

import warnings
from typing import Any

from anndata import AnnData

from denota.annotation.annotator import Annotator
from denota.annotation.results import Annotation
from denota.errors import DenotaError, DenotaWarning
from denota.io.output.placement import add_in_place, check_writable
from denota.io.reading import open_cells
from denota.options import ReadOptions


def annotate(
    adata: AnnData,
    model: Annotator,
    *,
    layer: str | None = None,
    per_cell: bool = False,
    clusters: str | None = None,
    groupby: str | None = None,
    key_added: str = "denota",
    client: Any = None,
) -> None:
    """Give each cell a type from the model's reference.

    Writes each column of cells.csv as `obs[f"{key_added}_{column}"]`, the embedding as `obsm[f"X_{key_added}"]` and
    the probabilities as `obsm[f"{key_added}_probabilities"]`. `uns[key_added]` holds `params`, the `types` that name
    the probabilities' columns, the decisions, the warnings and the summary tables.
    """
    check_writable(adata, "annotate")
    if not isinstance(model, Annotator):
        raise DenotaError(
            f"`model` must be an Annotator, not a {type(model).__name__}. Call Annotator().fit, or denota.load."
        )
    cells = open_cells(adata, ReadOptions(layer=layer), genes=getattr(model, "genes_", ()))
    result = model.annotate(cells, per_cell=per_cell, clusters=clusters, groupby=groupby, markers=False, client=client)
    add_in_place(adata, cells, **annotation_slots(result, key_added))
    for line in result.warnings:
        warnings.warn(line, DenotaWarning, stacklevel=2)


def annotation_slots(result: Annotation, key: str = "denota") -> dict[str, Any]:
    """The `obs`, `obsm` and `uns` to add, and the columns of an earlier annotation to remove.

    Types are values and never keys, as a key cannot hold a slash.
    """
    obsm = {f"{key}_probabilities": result.probabilities.to_numpy(), f"X_{key}": result.embedding}
    uns = {
        "params": result.params,
        "types": list(result.probabilities.columns),
        "decisions": result.decisions,
        "warnings": result.warnings,
    }
    # scanpy's plots fail on a category that has no cells.
    obs = result.cells.add_prefix(f"{key}_")
    for name in obs.select_dtypes("category"):
        obs[name] = obs[name].array.remove_unused_categories()
    stale = [f"{key}_{name}" for name in ("novel_group", "cluster_label", "sample") if name not in result.cells]
    return {"obs": obs, "stale": stale, "obsm": obsm, "uns": {key: uns | result.summaries()}}
