"""Fit the weights of the default method's novelty model, on types withheld from the development tasks.

python benchmarks/fit_novelty.py --data DIR
"""

import argparse
import warnings
from pathlib import Path

import further_tasks
import label_scores
import numpy as np
import suite
from sklearn.linear_model import LogisticRegression

import denota
from denota.annotation.contract import Block, Query
from denota.annotation.methods.default.networks.power_transform import roots_of
from denota.annotation.methods.default.query.novelty import Misfit, closeness_of
from denota.cells.arithmetic import cell_totals

MOST_CELLS, FEWEST_SORTED, MOST_SORTED = 3000, 50, 400
SORTED_WEIGHT = 0.5


def examples(model, query, withheld=None, weight=1.0):
    """The misfit around each cell, whether its type was withheld, and a weight that is equal for both answers."""
    query = query[np.random.default_rng(0).permutation(query.n_obs)[:MOST_CELLS]]
    counts = query[:, model.genes_].X.tocsr().astype(np.float32)
    sample = Query(np.ones(counts.shape[1], bool), Block(counts, cell_totals(counts)))
    adaptation = model.contract.prepare(model.arrays_, model.settings, sample, model.runtime).adaptation
    space = adaptation.space
    smoothed = closeness_of(space.centres, space.sizes) @ np.array(adaptation.misfit).T
    misfit = space.kernel(space.locate(roots_of(counts))) @ smoothed
    new = (query.obs["cell_type"] == withheld).to_numpy()
    kept = new | query.obs["cell_type"].isin(model.types_).to_numpy()
    return misfit[kept], new[kept], weight / np.bincount(new[kept])[new[kept].astype(int)]


def all_examples(data):
    tasks = suite.tasks(data)
    within = [(f"{name}:fold!=0", f"{name}:fold=0") for name in further_tasks.NOVELTY_WITHIN]
    for first, second in [*tasks["wide"], *tasks["transfer"], *within]:
        if first.startswith(further_tasks.SET_ASIDE):
            continue
        reference, query = suite.shared_genes(suite.load(data, first), suite.load(data, second))
        whole = denota.Annotator().fit(reference, "cell_type")
        yield examples(whole, query)
        for withheld in label_scores.types_to_withhold(reference, query):
            model = denota.Annotator().fit(label_scores.without(reference, withheld), "cell_type")
            yield examples(model, query, withheld)
            alone = query[query.obs["cell_type"] == withheld][:MOST_SORTED]
            if alone.n_obs >= FEWEST_SORTED:
                yield examples(model, alone, withheld, SORTED_WEIGHT)
                yield examples(whole, alone, None, SORTED_WEIGHT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    warnings.simplefilter("ignore", denota.DenotaWarning)
    misfit, new, weights = map(np.concatenate, zip(*all_examples(parser.parse_args().data), strict=True))
    fitted = LogisticRegression(C=1000, max_iter=1000).fit(misfit, new, weights)
    print(dict(zip(Misfit._fields, fitted.coef_[0].round(1).tolist(), strict=True)), fitted.intercept_.round(1))
