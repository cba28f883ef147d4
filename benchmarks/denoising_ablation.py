"""What each part of the default denoiser earns: `python benchmarks/denoising_ablation.py --data DIR`.

Each row takes one part out, by patching it, and gives the scores of `denoising_scores.py` as a Markdown table.
"""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from denoising import with_denota
from denoising_scores import OTHERS, bits, mixture_error
from suite import tasks

from denota.denoising import posterior
from denota.denoising.methods.default import method as default
from denota.denoising.methods.default import split_autoencoder
from denota.nn.dense import Dense
from denota.nn.training import Course

POSTERIOR, FIT, TRAIN_ENCODER = posterior.Posterior.of, default.METHOD.fit, default.train_encoder
LEVELS_ONLY = torch.tensor([[0], [0], [0], [1]])


def principal_components(counts, tuning, widths, max_steps, runtime):
    encoder = split_autoencoder.Encoder.untrained(counts, widths, runtime.generator())
    size = counts.shape[1]
    inputs = replace(encoder, layers=[Dense(torch.eye(size), torch.zeros(size))])(counts)
    axes = torch.linalg.eigh(inputs.T @ inputs).eigenvectors[:, -widths[-1] :]
    return replace(encoder, layers=[Dense(axes.T.contiguous(), torch.zeros(widths[-1]))]), Course()


def zeroed(*names: str, levelled: bool = True):
    """Taken out in tuning too, so that the other parts can make up for the loss."""

    def without(*arguments):
        whole = POSTERIOR(*arguments)
        changes = {name: 0 * getattr(whole, name) for name in names}
        return replace(whole, **changes, levels=whole.levels if levelled else torch.ones_like(whole.levels))

    return patch.object(posterior.Posterior, "of", without)


def remembering_encoders():
    """Most rows leave the encoder as it is, and need not train it again."""
    trained = {}

    def train_encoder(counts, *others):
        key = counts.shape, float(counts.sum())
        if key not in trained:
            trained[key] = TRAIN_ENCODER(counts, *others)
        return trained[key]

    return patch.object(default, "train_encoder", train_encoder)


def variants() -> dict[str, list]:
    same = remembering_encoders()
    one_dispersion = patch.object(
        posterior.Posterior, "of", lambda trust, residuals: POSTERIOR(trust, residuals * LEVELS_ONLY)
    )
    unfinished = replace(default.METHOD, fit=lambda *arguments: replace(FIT(*arguments), complete=None))
    return {
        "The whole method": [same],
        "No posterior": [same, zeroed("dispersions", "constant", "burst", levelled=False)],
        "One dispersion for all genes": [same, one_dispersion],
        "No burst term": [same, zeroed("burst", levelled=False)],
        "Bursts count towards a gene's level": [same, zeroed(levelled=False)],
        "No constant term": [same, zeroed("constant")],
        "A flat prior on the loadings": [
            same,
            patch.object(default, "prior_variances", lambda sums, variances: torch.ones_like(sums.codes)),
        ],
        "No allowance for a gene's largest count": [
            same,
            patch.object(default, "_noise", lambda counts: np.ones(counts.shape[1])),
        ],
        "No correction for the echo": [
            same,
            patch.object(default, "_echo", lambda model, *_: torch.zeros_like(model.loadings)),
        ],
        "No last fit on all molecules": [same, patch.object(default, "METHOD", unfinished)],
        "No molecule split": [patch.object(split_autoencoder.Halving, "__call__", lambda _, counts: counts / 2)],
        "Principal components for the network": [patch.object(default, "train_encoder", principal_components)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    print("| | Suite, bits | Other data, bits | Mixture error |\n|---|---|---|---|")
    for name, patches in variants().items():
        with ExitStack() as stack:
            for change in patches:
                stack.enter_context(change)
            groups = (tasks(data)["denoise"], OTHERS)
            suite, others = (np.mean([bits(with_denota, data, task) for task in group]) for group in groups)
            print(f"| {name} | {suite:.4f} | {others:.4f} | {mixture_error(with_denota, data):.5f} |", flush=True)


if __name__ == "__main__":
    main()
