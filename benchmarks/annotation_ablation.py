"""What each part of the default annotator earns: the suites again, with one part taken out at a time.

python benchmarks/annotation_ablation.py --data DIR
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import annotation
import pandas as pd

import denota
from denota.annotation import (
    adaptation,
    ensemble_fitting,
    ensemble_scorer,
    missing_genes,
    platform_factors,
    refinement,
    states,
)
from denota.annotation.methods.default.networks import autoencoder as classifying_autoencoder


def rounds(**weights):
    return refinement, "ROUNDS", [replace(one, **weights) for one in refinement.ROUNDS]


IN_PREDICTION = {
    "The whole method": (refinement, "ROUNDS", refinement.ROUNDS),
    "No refinement": (ensemble_scorer, "FEWEST_TO_REFINE", 10**9),
    "No gene factors": (platform_factors, "IGNORED_SPREAD", 1e9),
    "No locations": rounds(location=0.0),
    "No proportions": rounds(proportion=0.0),
    "No smoothing": rounds(smoothing=0.0),
    "No say for neighbourhoods": (adaptation, "COMPANY_WEIGHT", 0.0),
    "No protection of rare types": (adaptation, "RARE", 1e-9),
    "Missing genes left at zero": (missing_genes.Filling, "__call__", lambda self, roots: roots),
}
IN_TRAINING = {
    "No gene noise": (ensemble_fitting, "MEMBERS", [(share, 0.0) for share, _ in ensemble_fitting.MEMBERS]),
    "No reconstruction": (classifying_autoencoder, "RECONSTRUCTION_WEIGHT", 0.0),
    "No states": (states, "ROUNDS", 0),
    "Four networks like the first": (ensemble_fitting, "MEMBERS", ensemble_fitting.MEMBERS[:1] * 4),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data, models, fit = parser.parse_args().data, {}, annotation.fit
    warnings.simplefilter("ignore", denota.DenotaWarning)

    def fit_once(task, reference, seed):
        return models.get(task) or models.setdefault(task, fit(task, reference, seed))

    print("| | Transfer | Saved model | Further tasks | Errors among `ok` cells | `Unknown` under broad labels |")
    for name, change in (IN_PREDICTION | IN_TRAINING).items():
        with patch.object(*change), patch.object(annotation, "fit", fit_once if name in IN_PREDICTION else fit):
            suites = annotation.transfer, annotation.saved_model, annotation.further, annotation.broad
            *means, broad = (pd.DataFrame(suite(data, 0)).mean(numeric_only=True) for suite in suites)
        scores = " | ".join(f"{mean['accuracy']:.3f} / {mean['macro_f1']:.3f}" for mean in means)
        print(f"| {name} | {scores} | {means[0]['error_when_ok']:.1%} | {broad['unknown']:.1%} |", flush=True)


if __name__ == "__main__":
    main()
