"""`lider` against the same recipe as a plain float32 PyTorch loop at batch 32.

    python benchmarks/lider_speed.py --data ../shared/data

Both run the same small share of every part of the schedule, on the training cells of fold 0. The times printed
are extrapolated to the full schedule.
"""

import argparse
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from anndata import AnnData
from suite import load
from torch import Tensor, nn

import denota


def plain_epochs(network: nn.Module, values: Tensor, epochs: int) -> None:
    optimiser = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
    for _ in range(epochs):
        for rows in torch.randperm(len(values)).split(32):
            batch = values[rows]
            optimiser.zero_grad()
            nn.functional.mse_loss(network(batch), batch).backward()
            optimiser.step()


def plain_lider(adata: AnnData, epochs: int) -> None:
    counts = adata.X.toarray().astype(np.float32)
    logged = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 10_000)
    values = inputs = torch.tensor((logged - logged.mean(axis=0)) / (logged.std(axis=0) + 1e-8))
    encoder, decoder = nn.Sequential(), nn.Sequential()
    for depth, (wide, narrow) in enumerate(pairwise([adata.n_vars, 500, 500, 2000, 1000])):
        up = nn.Sequential(nn.Linear(wide, narrow), nn.Tanh() if depth == 3 else nn.ReLU())
        down = nn.Sequential(nn.Linear(narrow, wide), nn.Tanh() if depth == 0 else nn.ReLU())
        plain_epochs(nn.Sequential(nn.Dropout(0.2), up, nn.Dropout(0.2), down), inputs, epochs)
        inputs = up(inputs).detach()
        encoder.append(up)
        decoder.insert(0, down)
    plain_epochs(nn.Sequential(encoder, decoder), values, 2 * epochs)
    codes, types = encoder(values).detach(), torch.tensor(adata.obs["cell_type"].cat.codes.to_numpy(int))
    hidden = [nn.Linear(1000, 528), nn.Sigmoid(), nn.Linear(528, 256), nn.Sigmoid()]
    classifier = nn.Sequential(*hidden, nn.Linear(256, int(types.max()) + 1))
    optimiser = torch.optim.Adam(classifier.parameters())
    for _ in range(6 * epochs):
        rows = torch.randperm(len(codes))[:256]
        optimiser.zero_grad()
        nn.functional.cross_entropy(classifier(codes[rows]), types[rows]).backward()
        optimiser.step()


def our_lider(adata: AnnData, epochs: int) -> None:
    schedule = {"pretrain_epochs": epochs, "finetune_epochs": 2 * epochs, "classifier_steps": 6 * epochs or 1}
    denota.Annotator("lider", device="cpu", **schedule).fit(adata, "cell_type")


def seconds(run: Callable[[AnnData, int], None], adata: AnnData, epochs: int, clock: Callable[[], float]) -> float:
    """The time that the full schedule would take: that of setting up, plus that of `epochs`, scaled to 200."""
    run(adata[:: adata.n_obs // 16].copy(), 1)  # so that neither is charged for its imports
    times = []
    for length in (0, epochs):
        started = clock()
        run(adata, length)
        times.append(clock() - started)
    return times[0] + (times[1] - times[0]) * 200 / epochs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--names", nargs="+", default=["zeisel_1000g", "tm_10x_limb_muscle", "yan", "mca_bladder_2100"])
    parser.add_argument("--epochs", type=int, default=4, help="for each layer, of the full schedule's 200")
    parser.add_argument("--cpu-time", action="store_true", help="count processor time, for a machine that is busy")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    rows = {}
    for name in arguments.names:
        adata = load(arguments.data, name)
        adata = adata[adata.obs["fold"] != 0].copy()
        plain, ours = (seconds(run, adata, arguments.epochs, clock) for run in (plain_lider, our_lider))
        rows[name] = {"plain loop (s)": plain, "lider (s)": ours, "times as fast": plain / ours}
    print(pd.DataFrame(rows).T.round(1))


if __name__ == "__main__":
    main()
