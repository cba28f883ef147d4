"""Simulated types in families: sisters share their family's markers, and each has a few of its own."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

TYPES = ("CD4", "CD8", "naive B", "memory B", "NK")
FAMILIES = {
    "CD4": "T",
    "CD8": "T",
    "gd": "T",
    "naive B": "B",
    "memory B": "B",
    "NK": "NK",
    "red": "red",
    "mast": "mast",
}


def simulate_families(types=TYPES, each=50, *, seed=0, fold=6.0, depth=1500, platform=0.0):
    """`each` cells of each type. `fold` raises a type's own markers, and `platform` is the sd of log gene factors."""
    rng, families = np.random.default_rng(seed), list(dict.fromkeys(FAMILIES.values()))
    profiles = np.tile(np.random.default_rng(0).lognormal(0, 0.6, 240), (len(types), 1))
    for profile, name in zip(profiles, types, strict=True):
        profile[20 * families.index(FAMILIES[name]) + np.arange(20)] *= 8
        profile[100 + 8 * list(FAMILIES).index(name) + np.arange(8)] *= fold
    profiles *= rng.lognormal(0, platform, 240)
    codes = np.arange(each * len(types)) % len(types)
    means = (profiles / profiles.sum(axis=1, keepdims=True))[codes] * rng.lognormal(np.log(depth), 0.3, (len(codes), 1))
    counts = csr_matrix(rng.poisson(means * rng.gamma(10, 0.1, means.shape)).astype(np.float32))
    names = np.array(types, object)[codes]
    barcodes = ["".join(letters) + "-1" for letters in rng.choice(list("ACGT"), (len(codes), 16))]
    obs = pd.DataFrame({"cell_type": names, "family": [FAMILIES[name] for name in names]}, barcodes)
    return AnnData(counts, obs, pd.DataFrame(index=[f"GEN{gene}X" for gene in range(240)]))
