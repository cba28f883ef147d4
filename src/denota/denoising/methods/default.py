"""The default method."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from denota.denoising.contract import Abilities, Block, Fitted, Method, Sample
from denota.denoising.split import split_molecules
from denota.denoising.summaries import gene_totals, variable_genes
from denota.io.model_file import Arrays
from denota.nn.dense import Dense, dense_layers, forward, load_layers, parameters, store_layers
from denota.nn.optimisers import AdamW
from denota.nn.runtime import Runtime
from denota.nn.training import one_cycle, train


@dataclass(frozen=True)
class Settings:
    max_cells: int = 20_000
    genes: int = 1500
    steps: int = 200


def _code(layers: list[Dense], counts: Tensor) -> Tensor:
    scaled = counts * (1000 / counts.sum(1, keepdim=True).clamp(min=1))
    return forward(layers[:2], scaled.log1p(), torch.relu)


def fit(sample: Sample, settings: Settings, runtime: Runtime) -> Fitted:
    totals = gene_totals(sample.training.counts + sample.tuning)
    genes = np.flatnonzero(totals)
    chosen = variable_genes(sample.training.counts[:, genes], settings.genes)
    counts = sample.training.counts[:, genes[chosen]]
    rng, pooled = np.random.default_rng(runtime.seed), (totals[genes] / totals.sum()).astype(np.float32)
    layers = dense_layers([len(chosen), 128, 32, len(chosen)], runtime.generator(), sd=0.02)
    offset, losses = torch.from_numpy(pooled[chosen]).log(), []

    def loss(step: int) -> Tensor:
        parts = split_molecules(counts[rng.integers(counts.shape[0], size=128)], 0.6, rng)
        seen, hidden = (torch.from_numpy(part.toarray()) for part in parts)
        value = -(hidden * (layers[2](_code(layers, seen)) + offset).log_softmax(1)).sum() / hidden.sum()
        losses.append(value.item())
        return value

    train(AdamW(parameters(layers)), loss, steps=settings.steps, rate=one_cycle(5e-3, settings.steps), runtime=runtime)
    curves = pd.DataFrame({"step": np.arange(len(losses)), "training": losses, "validation": np.nan})
    return Fitted(genes, {"pooled": pooled, "chosen": chosen, **store_layers("network", layers)}, curves)


class Restorer:
    def __init__(self, arrays: Arrays, settings: Settings, found: np.ndarray, runtime: Runtime) -> None:
        self.layers = load_layers("network", arrays, torch.device("cpu"))
        self.pooled, self.chosen = torch.tensor(arrays["pooled"]), torch.tensor(arrays["chosen"])

    def embed(self, block: Block) -> Tensor:
        return _code(self.layers, block.dense(torch.device("cpu"))[:, self.chosen])

    def expect(self, block: Block) -> Tensor:
        counts, shares = block.dense(torch.device("cpu")), self.pooled[self.chosen]
        means = self.pooled.repeat(len(block), 1)
        means[:, self.chosen] = (self.layers[2](self.embed(block)) + shares.log()).softmax(1) * shares.sum()
        means *= counts.sum(1, keepdim=True)
        return means * (5 + counts) / (5 + means)


METHOD = Method(Settings, fit, Restorer, "An autoencoder trained on split molecules.", Abilities(batches=True))
