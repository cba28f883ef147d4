"""What each part of the default annotator earns: the suites again, with one part taken out at a time.

python benchmarks/annotation_ablation.py --data DIR
"""

import argparse
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import annotation
import further_tasks
import numpy as np
import pandas as pd
import suite
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import denota
from denota.annotation.methods.default import scorer
from denota.annotation.methods.default.networks import autoencoder, ensemble, training
from denota.annotation.methods.default.query import adaptation, locations, mixture

load_ensemble = ensemble.Ensemble.load


def first_network(arrays):
    whole = load_ensemble(arrays)
    return replace(whole, members=whole.members[:1] * len(whole.members))


IN_PREDICTION = {
    "The whole method": [],
    "A single network": [(ensemble.Ensemble, "load", first_network)],
    "No adaptation": [(scorer, "FEWEST_TO_ADAPT", np.inf)],
    "No gene factors": [(adaptation, "POWER", 0)],
    "No locations": [(locations.Locations, "__call__", lambda self, positions, samples: 1.0)],
    "No proportions": [(mixture, "PROPORTION_WEIGHT", 0)],
    "No neighbours": [(mixture, "NEIGHBOUR_WEIGHT", 0)],
    "No markers": [(mixture, "MARKER_WEIGHT", 0)],
}
IN_TRAINING = {
    "No gene noise": [(training, "MEMBERS", tuple((share, 0) for share, _ in training.MEMBERS))],
    "No reconstruction": [(autoencoder, "RECONSTRUCTION_WEIGHT", 0)],
}


def finer_types_kept(data):
    """How well the embedding's 15 neighbours tell the fine types of held-out cells, after training on classes alone."""
    scores = []
    for name in ("haber_intestine", "bassez_breast", "moncada_pdac", "pbmc_chemistries", "starmap_mpfc"):
        adata = annotation.read(data, name)
        reference, query = adata[::2].copy(), adata[1::2]
        embedding = denota.Annotator().fit(reference, "class").embed(suite.unlabelled(query))
        scores.append(cross_val_score(KNeighborsClassifier(15), embedding, query.obs["cell_type"], cv=3).mean())
    return np.mean(scores)


def measure(data, changes, models, embedding):
    def fit(task, reference, seed):
        if task not in models:
            models[task] = denota.Annotator(seed=seed).fit(reference, "cell_type")
        return models[task]

    tasks = suite.tasks(data)
    wide = [pair for pair in tasks["wide"] if not pair[0].startswith(further_tasks.SET_ASIDE)]
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(patch.object(*change))
        rows = {"wide": wide, "transfer": tasks["transfer"]}
        means = {name: annotation.means(annotation.run_pairs(pairs, data, fit, 0)) for name, pairs in rows.items()}
        row = {name: table.loc["mean", "accuracy"] for name, table in means.items()}
        return row | {"finer types": finer_types_kept(data) if embedding else np.nan}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data, models = parser.parse_args().data, {}
    warnings.simplefilter("ignore", UserWarning)
    rows = {name: measure(data, changes, models, not changes) for name, changes in IN_PREDICTION.items()}
    rows |= {name: measure(data, changes, {}, True) for name, changes in IN_TRAINING.items()}
    print(pd.DataFrame(rows).T.round(3).to_string())
