"""How well the denoiser's embedding recovers known types, and mixes batches.

    python benchmarks/embedding.py integration|shallow|full|further|new --data DIR [--seeds 0 1 2] [--peers-python PATH]

ARI is the best, against `cell_type`, of Leiden at eight resolutions on the graph of 15 nearest neighbours. Mixing is
the share of a type's neighbours that come from another batch, over the share expected, as a mean over types. `full` has
data at full depth and a simulated trajectory. `further` has more integration tasks, most of which reuse the studies of
`integration` or `shallow`. `new` trains without the last batch, and embeds it with the saved model. Principal
components are those of 2,000 variable genes, unstandardised: denota's own and, with the peers, scanpy's.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import anndata
import igraph
import numpy as np
import pandas as pd
from anndata import AnnData
from denoising_scores import thin
from large import whole_process
from scipy.sparse import csr_matrix
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score
from suite import load, tasks

import denota
from denota.analysis.compare.components import DEPTH, find_components, variable_genes
from denota.analysis.graph import leiden
from denota.analysis.neighbours import nearest
from denota.cells.arithmetic import cell_totals, scaled

RESOLUTIONS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.8, 1.2, 2)
NEIGHBOURS, SHALLOW_DEPTH = 15, 300
FULL = ("pbmc3k", "zheng_sorted", "haber_intestine")
FURTHER = (
    (["tms_liver"], "batch"),
    (["zilionis_mouse_lung"], "batch"),
    (["pbmc3k", "zheng_sorted"], None),
    (["tm_droplet_immune", "zilionis_mouse_lung"], None),
    (["baron_human:batch=human1", "panc8_small:batch!=indrop"], None),
)


def joined(data: Path, names: list[str], column: str | None) -> AnnData:
    """With the batches in `obs["unit"]`."""
    parts = [load(data, name) for name in names]
    for part in parts:
        part.var_names_make_unique()
    adata = anndata.concat(parts, label="unit", index_unique="-")
    if column is not None:
        adata.obs["unit"] = adata.obs[column]
    return adata


def trajectory(cells: int = 2000, genes: int = 1000) -> AnnData:
    """A fifth of the genes rise and fall along `obs["time"]`. The types are ten stretches of it."""
    rng = np.random.default_rng(0)
    time, peaks = rng.random(cells), rng.random(genes)
    logs = rng.normal(0, 1, genes) + 1.5 * np.exp(-(((time[:, None] - peaks) / 0.15) ** 2)) * (
        np.arange(genes) % 5 == 0
    )
    means = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True) * rng.lognormal(np.log(1500), 0.3, (cells, 1))
    counts = csr_matrix(rng.poisson(means * rng.gamma(10, 0.1, means.shape)), dtype=np.float32)
    return AnnData(counts, pd.DataFrame({"time": time, "cell_type": (10 * time).astype(int)}, map(str, range(cells))))


def data_sets(part: str, data: Path) -> Iterator[tuple[str, AnnData]]:
    if part == "shallow":
        for name in tasks(data)["shallow"]:
            adata = load(data, name)
            thinned, _ = thin(adata, SHALLOW_DEPTH / np.median(cell_totals(adata.X)))
            yield name, AnnData(thinned.X, adata.obs[["cell_type"]], thinned.var)
    elif part == "full":
        yield from ((name, load(data, name)) for name in FULL)
        yield "trajectory", trajectory()
    else:
        for names, column in FURTHER if part == "further" else tasks(data)["integration"]:
            yield " + ".join(names), joined(data, names, column)


def with_denota(adata: AnnData, seed: int, folder: Path | None) -> np.ndarray:
    """With a `folder`, the last batch is new to a model that was saved there."""
    batch = "unit" if "unit" in adata.obs else None
    given = AnnData(adata.X, adata.obs[[batch] if batch else []], adata.var)
    if folder is None:
        return denota.Denoiser(seed=seed).fit(given, batch=batch).embed(given)
    new = (adata.obs["unit"] == adata.obs["unit"].cat.categories[-1]).to_numpy()
    denota.Denoiser(seed=seed).fit(given[~new].copy(), batch=batch).save(folder / "model.denota")
    model = denota.load(folder / "model.denota")
    parts = np.vstack([model.embed(given[rows].copy()) for rows in (~new, new)])
    return parts[np.argsort(np.argsort(new, kind="stable"))]


def components(adata: AnnData) -> np.ndarray:
    counts = csr_matrix(adata.X, dtype=np.float32)
    normalised = scaled(counts[:, counts.getnnz(axis=0) >= 3], DEPTH)
    genes = variable_genes(normalised)
    return find_components(normalised[:, genes], genes, cell_totals(counts), 30).scores


def with_peers(adata: AnnData, python: Path, folder: Path) -> dict[str, np.ndarray]:
    AnnData(adata.X, adata.obs.filter(["unit"]), adata.var[[]]).write_h5ad(folder / "counts.h5ad")
    script = Path(__file__).parent / "peers" / "integrate_harmony.py"
    whole_process(python, script, folder / "counts.h5ad", folder / "spaces.npz")
    with np.load(folder / "spaces.npz") as spaces:
        return dict(spaces)


def score(points: np.ndarray, obs: pd.DataFrame, seed: int) -> dict[str, float]:
    near, types = nearest(points, NEIGHBOURS)[1], pd.factorize(obs["cell_type"])[0]
    edges = np.column_stack([np.repeat(np.arange(len(near)), NEIGHBOURS), near.ravel()])
    graph = igraph.Graph(len(near), edges).simplify()
    graph.es["weight"] = 1
    scores = {"ari": max(adjusted_rand_score(types, leiden(graph, size, seed).codes) for size in RESOLUTIONS)}
    if "time" in obs:
        scores["order"] = spearmanr(obs["time"], obs["time"].to_numpy()[near].mean(axis=1)).statistic
    if "unit" in obs:
        batches, ratios = obs["unit"].cat.codes.to_numpy(), []
        for own in (types == code for code in np.unique(types)):
            if (expected := 1 - np.square(np.bincount(batches[own]) / own.sum()).sum()) > 0:
                ratios.append(min(1, (batches[near[own]] != batches[own, None]).mean() / expected))
        scores["mixing"] = np.mean(ratios)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["integration", "shallow", "full", "further", "new"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--peers-python", type=Path, help="of an environment with scanpy and harmonypy")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name, adata in data_sets(options.part, options.data):
            peers = with_peers(adata, options.peers_python, Path(folder)) if options.peers_python else {}
            for seed in options.seeds:
                spaces = {"denota": with_denota(adata, seed, Path(folder) if options.part == "new" else None)}
                spaces["components"] = components(adata)
                spaces |= peers
                rows += [{"task": name, "method": key} | score(space, adata.obs, seed) for key, space in spaces.items()]
    table = pd.DataFrame(rows).pivot_table(index="task", columns="method", sort=False)
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())


if __name__ == "__main__":
    main()
