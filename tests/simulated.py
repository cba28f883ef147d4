"""Small data sets whose truth is known."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix


def simulate(cells=240, types=4, genes=300, *, depth=1500, seed=0, batches=2):
    """Negative binomial counts in which type `t` has genes `10t` to `10t + 9` raised eightfold.

    The profiles depend only on `genes`, so two seeds give a reference and a query of the same tissue.
    """
    profiles = np.tile(np.random.default_rng(genes).lognormal(0, 0.8, genes), (types, 1))
    for code in range(types):
        profiles[code, 10 * code : 10 * code + 10] *= 8
    profiles /= profiles.sum(axis=1, keepdims=True)
    rng = np.random.default_rng(seed)
    codes = np.arange(cells) % types
    means = profiles[codes] * rng.lognormal(np.log(depth), 0.3, (cells, 1))
    counts = rng.poisson(means * rng.gamma(10, 0.1, means.shape)).astype(np.float32)
    obs = pd.DataFrame(
        {
            "cell_type": pd.Categorical([f"type {code}" for code in codes]),
            "batch": pd.Categorical([f"donor{batch}" for batch in rng.integers(batches, size=cells)]),
        },
        index=["".join(rng.choice(list("ACGT"), 16)) + "-1" for _ in range(cells)],
    )
    return AnnData(csr_matrix(counts), obs=obs, var=pd.DataFrame(index=[f"GEN{gene}X" for gene in range(genes)]))
