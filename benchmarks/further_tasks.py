"""Transfer tasks beyond the suite, which guard against tuning to it.

All but `SET_ASIDE` may guide changes to a method. `STRESS` reuses the suites' studies under harder conditions.
"""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

DEVELOPMENT = [
    ("rnamix_sortseq", "rnamix_celseq2", None),
    ("kang_2800:condition=stim", "kang_2800:condition=ctrl", None),
    ("baron_human:batch=human3", "baron_human:batch!=human3", None),
    ("panc8_small:batch!=indrop", "baron_human", None),
    ("baron_human", "xin_subset_log", None),
    ("kang_2800", "zheng_sorted", None),
    ("zheng_sorted", "kang_2800", None),
    ("kang_2800", "ding_dropseq", None),
    ("pbmc3k", "kang_2800", "thinned"),
    ("baron_human:batch=human1", "baron_human:batch!=human1", "panel"),
    ("kang_2800", "pbmc3k", "wrong labels"),
    ("worm_neurons:batch!=005", "worm_neurons:batch=005", None),
]
NOVELTY_WITHIN = ("zeisel_1000g", "pbmc4k_2000g", "mca_bladder_2100", "worm_neurons")
SET_ASIDE = ("merfish_hypothalamus", "tms_liver")
"""The studies of the wide suite that guide no choice."""
# Broad labels, each of which covers several of the study's types.
MERGED = {
    "lineages": {"B|CD4 T|CD8 T|NK": "lymphoid", ".* Mono|DC|pDC|Platelet|Megakaryocyte": "myeloid"},
    "T with NK": {"CD4 T|CD8 T|NK": "T/NK", ".* Mono|DC": "myeloid"},
    "B or not": {"(?!B$).*": "other"},
    "compartments": {
        "alpha|beta|delta|gamma|epsilon": "endocrine",
        "acinar|ductal": "exocrine",
        "macrophage|mast|T cell": "immune",
        "stellate|endothelial|schwann": "stromal",
    },
}
BROAD = [
    ("pbmc3k:fold!=0", "pbmc3k:fold=0", "lineages"),
    ("pbmc3k:fold!=0", "pbmc3k:fold=0", "B or not"),
    ("pbmc3k", "kang_2800", "T with NK"),
    ("kang_2800", "pbmc3k", "lineages"),
    ("baron_human:batch=human1", "baron_human:batch!=human1", "compartments"),
    ("baron_human", "panc8_small:batch!=indrop", "compartments"),
]
STRESS = [
    ("kang_2800:batch=1015", "kang_2800:batch!=1015", None),
    ("panc8_small:batch=celseq2", "panc8_small:batch!=celseq2", None),
    ("kang_ctrl_12k", "pbmc3k", None),
    ("baron_human:batch=human2", "baron_human:batch!=human2", "thinned"),
    ("pbmc3k", "zheng_sorted", "panel"),
    ("baron_human", "panc8_small:batch!=indrop", "wrong labels"),
]
TINY = [("pbmc3k", "B"), ("pbmc3k", "CD16 Mono"), ("baron_human", "delta"), ("baron_human", "endothelial")]


def sister_types(cells: int, seed: int, families: int = 20, sisters: int = 10, genes: int = 3000) -> AnnData:
    """Simulated types in families. A family has 60 genes raised about fourfold, and each type 12 more, threefold."""
    rng, profiles = np.random.default_rng(seed), []
    base = rng.lognormal(0, 1.3, genes)
    for _ in range(families):
        family = base.copy()
        family[rng.choice(genes, 60, replace=False)] *= rng.lognormal(1.5, 0.5, 60)
        for _ in range(sisters):
            own = family.copy()
            own[rng.choice(genes, 12, replace=False)] *= rng.lognormal(1.2, 0.3, 12)
            profiles.append(own / own.sum())
    rng, codes = np.random.default_rng([seed, cells]), np.arange(cells) % len(profiles)
    means = np.array(profiles)[codes] * rng.lognormal(np.log(3000), 0.3, (cells, 1))
    counts = csr_matrix(rng.poisson(means * rng.gamma(5, 0.2, means.shape)).astype(np.float32))
    obs = pd.DataFrame({"cell_type": [f"type {code}" for code in codes]}, [f"cell {row}" for row in range(cells)])
    return AnnData(counts, obs, pd.DataFrame(index=[f"GEN{gene}X" for gene in range(genes)]))


def alter(reference: AnnData, query: AnnData, change: str | None) -> tuple[AnnData, AnnData]:
    """A query at a fifth of its depth or on a panel of 300 genes, a fifth of the labels wrong, or broad labels."""
    rng = np.random.default_rng(0)
    if change == "thinned":
        query.X.data = rng.binomial(query.X.data.astype(int), 0.2).astype(np.float32)
        query.X.eliminate_zeros()
    elif change == "panel":
        counts = query.X.astype(float)
        mean = np.asarray(counts.mean(axis=0)).ravel()
        dispersion = (np.asarray(counts.power(2).mean(axis=0)).ravel() - mean**2) / (mean + 0.05)
        query = query[:, np.sort(rng.choice(np.argsort(-dispersion)[:1500], 300, replace=False))].copy()
    elif change == "wrong labels":
        swap_labels(reference, 0.2, rng)
    elif change in MERGED:
        for obs in (reference.obs, query.obs):
            merged = {f"^({pattern})$": name for pattern, name in MERGED[change].items()}
            obs["cell_type"] = obs["cell_type"].astype(str).replace(merged, regex=True)
    return reference, query


def swap_labels(reference: AnnData, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Give a fraction of the cells another type at random, in place. Returns their positions."""
    labels = reference.obs["cell_type"].astype(str).to_numpy()
    types, swapped = np.unique(labels), rng.choice(len(labels), int(fraction * len(labels)), replace=False)
    for cell in swapped:
        labels[cell] = rng.choice(types[types != labels[cell]])
    reference.obs["cell_type"] = labels
    return swapped
