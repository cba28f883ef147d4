"""Migrating a model of format 1, which held reference cells and calibrated on them anew for each query."""

import zlib

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import unit_sum
from denota.annotation.methods.default.calibration import Calibration
from denota.annotation.methods.default.held_out import CrossValidation, at_each_depth
from denota.annotation.methods.default.networks.ensemble import Ensemble
from denota.annotation.sampling import FEWEST_TO_HOLD_OUT
from denota.model.file import Arrays

BLUR, BLEND = 0.3, 0.1
"""A tiny type's profile gets log-normal noise of this sd, and this share of the mean profile."""
KEPT_DRIVERS = 20


def upgrade(arrays: Arrays) -> Arrays:
    """The same networks and profiles. The cells are calibrated on once, as training now does, and then dropped."""
    if "profiles" in arrays:
        return arrays
    dropped = ("held_out.", "states.directions")
    kept = {name: array for name, array in arrays.items() if not name.startswith(dropped)}
    # The profiles' likelihood gets no weight, so the model's calls for single cells stay as they were.
    kept |= {"depth": np.array(1.0)}
    kept["type_cells"] = np.rint(arrays["cells"] * arrays["prior"] ** 2 / (arrays["prior"] ** 2).sum())
    kept |= _without_tiny_types_cells(kept)
    kept["silent_genes"] = np.zeros(0, np.uint8)
    if "held_out.codes" not in arrays:
        return kept
    values, genes, starts, truth, folds = (
        arrays[f"held_out.{name}"] for name in ("values", "genes", "starts", "codes", "folds")
    )
    counts = csr_matrix((values, genes, starts), shape=(len(truth), arrays["type_means"].shape[1]))
    validation = CrossValidation(Ensemble.load(arrays), likelihoods=[])
    rng = np.random.default_rng(0)
    return kept | validation.summarise(at_each_depth(counts, rng), folds, truth, Calibration(), rng)


def _without_tiny_types_cells(arrays: Arrays) -> Arrays:
    """The summaries of a type of a few cells are nearly those cells, so they are blurred. Its networks stay."""
    tiny = arrays["type_cells"] < FEWEST_TO_HOLD_OUT
    means, detected, drivers, states = (
        arrays[name].copy() for name in ("type_means", "type_detected", "drivers", "states.means")
    )
    rng = np.random.default_rng(zlib.crc32(means.tobytes()))  # from values that the new file does not hold
    blended = (1 - BLEND) * means[tiny] + BLEND * means.mean(axis=0)
    means[tiny] = unit_sum(blended * rng.lognormal(0, BLUR, blended.shape))
    detected[tiny] = -np.expm1(-arrays["fewest_genes"] * means[tiny])
    drivers[tiny] *= drivers[tiny] >= np.sort(drivers[tiny], axis=1)[:, -KEPT_DRIVERS:][:, :1]
    of_tiny = tiny[arrays["states.types"]]
    states[of_tiny] = means[arrays["states.types"][of_tiny]]
    return {
        "type_means": means,
        "profiles": means,
        "type_detected": detected,
        "drivers": drivers,
        "states.means": states,
    }
