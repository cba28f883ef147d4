"""Simulated studies of several samples, with planted changes."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

SHARES = np.array([0.4, 0.3, 0.2, 0.1])


def study(seed=0, *, donors=12, paired=False, cells=150, genes=120, responds=False, halved=None, spread=0.1):
    """Donors that differ in their genes and shares. Each is in both conditions, or the first half is `stim`.

    Type `t` has genes `10t` to `10t + 9` raised. If it `responds`, genes 100 to 104 rise fourfold in every type, and
    genes 105 to 109 fall fourfold in type 1 alone.
    """
    profiles = np.tile(np.random.default_rng(genes).lognormal(1, 0.6, genes), (len(SHARES), 1))
    for code in range(len(SHARES)):
        profiles[code, 10 * code : 10 * code + 10] *= 8
    rng, counts, facts = np.random.default_rng(seed), [], []
    for donor in range(donors):
        own = profiles * rng.lognormal(0, 0.2, genes)
        for treatment in ["ctrl", "stim"] if paired else ["stim" if donor < donors / 2 else "ctrl"]:
            means, shares = own * rng.lognormal(0, 0.05, own.shape), SHARES * rng.lognormal(0, spread, len(SHARES))
            if treatment == "stim" and responds:
                means[:, 100:105] *= 4
                means[1, 105:110] /= 4
            if treatment == "stim" and halved is not None:
                shares[halved] /= 2
            types = rng.choice(len(SHARES), int(cells * rng.uniform(0.6, 1.4)), p=shares / shares.sum())
            counts.append(rng.poisson(means[types] * rng.lognormal(0, 0.3, (len(types), 1))))
            names = [f"type {code}" for code in types]
            facts.append(pd.DataFrame({"cell_type": names, "donor": f"d{donor}", "treatment": treatment}))
    obs = pd.concat(facts, ignore_index=True).rename("cell{}".format)
    var = pd.DataFrame(index=[f"GEN{gene}X" for gene in range(genes)])
    return AnnData(csr_matrix(np.vstack(counts), dtype=np.float32), obs=obs, var=var)
