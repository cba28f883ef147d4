"""Transfer tasks beyond the suite, which guard against tuning to it.

`DEVELOPMENT`, `NOVELTY` and `BROAD` may guide changes to a method. `SEALED` is scored only to report on a finished one.
"""

import numpy as np
from anndata import AnnData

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
NOVELTY = [
    ("kang_2800", "pbmc3k", ["B", "CD14 Mono", "CD8 T"]),
    ("baron_human", "panc8_small:batch!=indrop", ["ductal", "beta"]),
    ("pbmc3k", "zheng_sorted", ["NK"]),
    ("zeisel_1000g:tissue=sscortex", "zeisel_1000g:tissue!=sscortex", ["interneurons"]),
    ("tm_10x_limb_muscle:batch=10X_P7_15", "tm_10x_limb_muscle:batch!=10X_P7_15", ["T cell"]),
]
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
SEALED = [
    ("kang_2800:batch=1015", "kang_2800:batch!=1015", None),
    ("panc8_small:batch=celseq2", "panc8_small:batch!=celseq2", None),
    ("kang_ctrl_12k", "pbmc3k", None),
    ("baron_human:batch=human2", "baron_human:batch!=human2", "thinned"),
    ("pbmc3k", "zheng_sorted", "panel"),
    ("baron_human", "panc8_small:batch!=indrop", "wrong labels"),
]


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
