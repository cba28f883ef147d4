"""`denota compare`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from denota.cli.shared import Device, Force, NoReport, Output, Reading, Seed, Sheet

MARKERS, CLUSTERS = Parameter(group="Markers"), Parameter(group="Clusters")


def compare(
    data: Path,
    /,
    *,
    output: Output,
    groupby: Annotated[str | None, MARKERS] = None,
    groups: Annotated[tuple[str, str] | None, MARKERS] = None,
    sample: Annotated[str | None, MARKERS] = None,
    sheet: Sheet = None,
    independent: Annotated[bool, MARKERS] = False,
    min_effect: Annotated[float, MARKERS] = 0.5,
    min_pct: Annotated[float, MARKERS] = 0.1,
    min_diff_pct: Annotated[float, MARKERS] = 0.0,
    exclusive: Annotated[bool, MARKERS] = False,
    labels: Annotated[str | None, CLUSTERS] = None,
    cluster_on: Annotated[Literal["embedding", "components"], CLUSTERS] = "embedding",
    components: Annotated[int, CLUSTERS] = 30,
    neighbours: Annotated[int, CLUSTERS] = 20,
    resolution: Annotated[float, CLUSTERS] = 0.8,
    layout: Annotated[list[Literal["tsne", "umap", "pca"]] | None, CLUSTERS, Parameter(consume_multiple=True)] = None,
    color: Annotated[list[str] | None, CLUSTERS, Parameter(consume_multiple=True)] = None,
    genes: Annotated[list[str] | None, CLUSTERS, Parameter(consume_multiple=True)] = None,
    max_cells: int = 10_000,
    method: str | None = None,
    batch: str | None = None,
    seed: Seed = 0,
    device: Device = "auto",
    no_report: NoReport = False,
    force: Force = False,
    reading: Reading = None,
) -> None:
    """Compare clusters and markers before and after denoising.

    Parameters
    ----------
    data
        Counts. They are denoised first, unless the file has a denoised layer.
    output
        The folder for the tables and the report.
    groupby
        Find the markers of this column's groups, instead of the clusters'.
    groups
        Two groups of --groupby, to compare with each other.
    sample
        The column of replicates, such as donors, or none. Markers are then tested on pseudobulks. For --groupby, the
        default is the files or a column such as sample or donor.
    independent
        The groups were not found by clustering these counts, so a more sensitive test is valid.
    min_effect
        The minimum log2 fold change, before or after denoising.
    min_pct
        The minimum fraction of a group's cells in which a marker is detected.
    min_diff_pct
        The minimum difference between that fraction and the other cells'.
    exclusive
        Keep only markers detected in at most 5% of the other cells.
    labels
        The column of known types, to score the clusters against. By default cell_type, or else --groupby unless its
        groups are whole samples.
    cluster_on
        For the denoised cells: the denoiser's embedding, or principal components of the denoised matrix.
    components
        The number of principal components.
    neighbours
        The size of each cell's neighbourhood in the graph.
    resolution
        Leiden's resolution. A higher one gives more clusters.
    layout
        Compute these for every analysed cell, write layouts.csv and draw them. Otherwise the report draws UMAP.
    color
        Further columns to colour the cells by.
    genes
        Genes to draw, observed beside denoised: on the map, and against each other.
    max_cells
        Analyse a random sample of at most this many cells. The others take their neighbours' clusters.
    method
        Denoise afresh with denota, poisson-ae or dca.
    batch
        Denoise afresh, with this column as the samples, or none.
    """
    from denota.workflows import compare as workflow

    workflow.compare(
        data,
        output,
        reading=reading,
        seed=seed,
        force=force,
        report=not no_report,
        groupby=groupby,
        groups=groups,
        sample=sample,
        sheet=sheet,
        independent=independent,
        min_effect=min_effect,
        min_pct=min_pct,
        min_diff_pct=min_diff_pct,
        exclusive=exclusive,
        labels=labels,
        cluster_on=cluster_on,
        components=components,
        neighbours=neighbours,
        resolution=resolution,
        layout=layout or [],
        color=color or [],
        genes=[name for entry in genes or [] for name in entry.split(",") if name],
        max_cells=max_cells,
        method=method,
        batch=batch,
        device=device,
    )
