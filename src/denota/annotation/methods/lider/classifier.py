"""LIDER's classifier: a sigmoid network on an embedding of z-scores. `lider` and `pca-mlp` differ in the embedding."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from denota.annotation.contract import Block, Reference, Scores
from denota.annotation.methods.expression import ZScores
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.nn.dense import Dense, Minibatches, dense_layers, in_chunks, perceptron, store_layers
from denota.nn.optimisers import TorchOptimiser
from denota.nn.training import train

INITIAL_SD = 0.02


@dataclass(frozen=True)
class ClassifierSettings:
    classifier_layers: tuple[int, ...] = (528, 256)
    classifier_steps: int = 1200
    classifier_batch_size: int = 256
    classifier_rate: float = 1e-3


def fit_classifier(embedding: Tensor, reference: Reference, settings: ClassifierSettings, runtime: Runtime) -> Arrays:
    """Train on the `embedding` (cells, features) of the reference's cells."""
    generator = runtime.generator()
    widths = [embedding.shape[1], *settings.classifier_layers, len(reference.types)]
    layers = dense_layers(widths, generator, sd=INITIAL_SD)
    network = perceptron(layers, nn.Sigmoid())
    codes = torch.tensor(reference.codes, dtype=torch.int64, device=generator.device)
    batches = Minibatches(len(codes), settings.classifier_batch_size, generator)

    def loss(step: int) -> Tensor:
        rows = batches(step)
        return functional.cross_entropy(network(embedding[rows]), codes[rows])

    train(
        TorchOptimiser(torch.optim.Adam(network.parameters(), fused=True)),
        loss,
        steps=settings.classifier_steps,
        rate=lambda _: settings.classifier_rate,
        runtime=runtime,
        description="Classifier",
    )
    return store_layers("classifier", layers)


@dataclass(frozen=True, eq=False)
class EmbeddingScorer:
    z_scores: ZScores
    embed: Callable[[Tensor], Tensor]
    classifier: list[Dense]

    def __call__(self, block: Block) -> Scores:
        device = self.classifier[0].weight.device
        features = self.z_scores.rows(block.counts, device)
        embedding = in_chunks(lambda rows: self.embed(features(rows)), block.counts.shape[0], device)
        probabilities = perceptron(self.classifier, nn.Sigmoid())(embedding).softmax(dim=1)
        return Scores(probabilities.cpu().numpy(), embedding.cpu().numpy())
