"""The benchmark's tasks, and the cells that each names."""

import json
from pathlib import Path

import anndata


def tasks(data: Path) -> dict:
    """The task lists in suite.json, which lies beside the data folder."""
    return json.loads((data.resolve().parent / "suite.json").read_text())


def load(data: Path, spec: str) -> anndata.AnnData:
    """The cells of `name`, `name:column=value` or `name:column!=value`."""
    name, _, condition = spec.partition(":")
    adata = anndata.read_h5ad(data / f"{name}.h5ad")
    if not condition:
        return adata
    column, value = condition.split("=")
    keep = adata.obs[column.removesuffix("!")].astype(str) == value
    return adata[~keep if column.endswith("!") else keep].copy()


def shared_genes(reference: anndata.AnnData, query: anndata.AnnData) -> tuple[anndata.AnnData, anndata.AnnData]:
    """Both data sets, cut to the genes that they have in common."""
    genes = reference.var_names.intersection(query.var_names)
    return reference[:, genes].copy(), query[:, genes].copy()


def unlabelled(query: anndata.AnnData) -> anndata.AnnData:
    """The counts and names alone, so that no label can reach a method."""
    return anndata.AnnData(query.X, obs=query.obs[[]], var=query.var)
