"""Migrating a model of format 1, which held reference cells and calibrated on them anew for each query."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.calibration import Calibration
from denota.annotation.methods.default.held_out import CrossValidation
from denota.annotation.methods.default.networks.ensemble import Ensemble
from denota.model.file import Arrays


def upgrade(arrays: Arrays) -> Arrays:
    """The same networks and profiles. The cells are calibrated on once, as training now does, and then dropped."""
    if "profiles" in arrays:
        return arrays
    dropped = ("held_out.", "states.directions")
    kept = {name: array for name, array in arrays.items() if not name.startswith(dropped)}
    # The profiles' likelihood gets no weight, so the model's calls for single cells stay as they were.
    kept |= {"profiles": arrays["type_means"], "depth": np.array(1.0)}
    kept["type_cells"] = arrays["cells"] * arrays["prior"] ** 2 / (arrays["prior"] ** 2).sum()
    kept["silent_genes"] = np.zeros(0, np.uint8)
    if "held_out.codes" not in arrays:
        return kept
    values, genes, starts, truth, folds = (
        arrays[f"held_out.{name}"] for name in ("values", "genes", "starts", "codes", "folds")
    )
    counts = csr_matrix((values, genes, starts), shape=(len(truth), arrays["type_means"].shape[1]))
    validation = CrossValidation(Ensemble.load(arrays, None), likelihoods=[])
    return kept | validation.summarise(counts, folds, truth, Calibration(), np.random.default_rng(0))
