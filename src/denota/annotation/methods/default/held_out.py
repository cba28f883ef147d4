"""What held-out reference cells say of a model: its calibration, and how each type fares at each depth."""

from dataclasses import astuple, dataclass

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Replay
from denota.annotation.methods.default.calibration import AVERAGING, Calibration, choose_profile_weight, thin_to
from denota.annotation.methods.default.classifier import ProfileLikelihood
from denota.annotation.methods.default.networks.ensemble import Ensemble
from denota.annotation.methods.default.networks.power_transform import roots_of
from denota.cells.arithmetic import cell_totals
from denota.model.file import Arrays
from denota.threads import side_by_side

DEPTHS = np.array([20, 50, 200, 800])
"""Held-out cells are called at these depths over the model's genes, and at their own."""


def at_each_depth(counts: csr_matrix, rng: np.random.Generator) -> list[csr_matrix]:
    """The cells at each of `DEPTHS`, and last as they are."""
    versions = [counts]
    for depth in DEPTHS[::-1]:  # each from the last, which has fewer molecules to draw from
        versions.insert(0, thin_to(versions[0], depth, rng))
    return versions


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Calls each reference cell with the network and the profiles that were fitted without its fold."""

    ensemble: Ensemble
    likelihoods: list[ProfileLikelihood]

    def parts(self, counts: csr_matrix, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The networks' logits and the profiles' log likelihoods, each (cells, types)."""
        roots = roots_of(counts)
        networks = self.ensemble.run_held_out(roots, folds)
        profiles = np.zeros_like(networks)
        for fold, likelihood in enumerate(self.likelihoods):
            profiles[folds == fold] = likelihood(roots[folds == fold])
        return networks, profiles

    def logits(self, counts: csr_matrix, folds: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, Calibration]:
        """Of both parts together, and a calibration that holds only the weight between them."""
        networks, profiles = self.parts(counts, folds)
        start = Calibration(profile_weight=choose_profile_weight(networks, profiles, truth), averaging=AVERAGING)
        return networks + start.profile_weight * profiles, start

    def summarise(
        self,
        versions: list[csr_matrix],
        folds: np.ndarray,
        truth: np.ndarray,
        start: Calibration,
        rng: np.random.Generator,
    ) -> Arrays:
        """The calibration, and each cell's type beside its calls `at_each_depth`. None of its counts is kept."""
        parts = side_by_side(lambda version: self.parts(version, folds), versions)
        logits = np.stack([networks + start.profile_weight * profiles for networks, profiles in parts])
        depths = np.stack([cell_totals(version) for version in versions])
        # Half of the cells are calibrated on at their own depth.
        chosen = rng.integers(2 * len(DEPTHS), size=len(truth)).clip(max=len(DEPTHS)), np.arange(len(truth))
        calibration = start.fit(logits[chosen], depths[chosen], truth)
        calls = logits.argmax(axis=2).astype(np.int32)
        return {"calibration": np.array(astuple(calibration)), "held_out.types": truth, "held_out.calls": calls}


def replay(arrays: Arrays, depths: np.ndarray, proportions: np.ndarray, rng: np.random.Generator) -> Replay | None:
    """The held-out cells' calls at a query's `depths`, weighted to its `proportions` of types."""
    if "held_out.calls" not in arrays:
        return None
    truth, calls = arrays["held_out.types"], arrays["held_out.calls"]
    steps = np.log([*DEPTHS, DEPTHS[-1] ** 2 / DEPTHS[-2]])
    places = np.interp(np.log(rng.choice(depths, len(truth))), steps, np.arange(len(steps)))
    called = calls[(places + rng.random(len(truth))).astype(int), np.arange(len(truth))]
    return Replay(truth, called, (proportions[truth] + 1e-3) / np.bincount(truth)[truth])
