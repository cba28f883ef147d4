"""LIDER's control: its classifier on principal components in place of the autoencoder's code."""

from dataclasses import dataclass

import torch

from denota.annotation.contract import Abilities, Fitted, Method, Query, Reference
from denota.annotation.methods.expression import Z_SCORES, ZScores, fit_z_scores
from denota.annotation.methods.lider.classifier import ClassifierSettings, EmbeddingScorer, fit_classifier
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges
from denota.nn.dense import Dense, in_chunks, load_layers, store_layers


@dataclass(frozen=True)
class Settings(ClassifierSettings):
    components: int = 1000
    """The width of LIDER's code. A reference with fewer cells or genes gets as many as it has."""
    pca_cells: int = 5000
    """The components are fitted on at most so many cells, whose z-scores are dense."""

    def __post_init__(self) -> None:
        check_ranges(self)


def fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    from sklearn.decomposition import PCA

    counts = reference.counts()
    genes, arrays = fit_z_scores(counts)
    counts, z_scores = counts[:, genes], ZScores.restore(arrays)
    sample = z_scores(counts[reference.cells.sample(max(2, settings.pca_cells), runtime.seed)])
    components = min(settings.components, len(sample) - 1, len(genes))
    pca = PCA(components, copy=False, random_state=runtime.seed).fit(sample)
    weight, bias = pca.components_, -pca.components_ @ pca.mean_
    project = Dense(*(torch.tensor(part, dtype=torch.float32, device=runtime.device) for part in (weight, bias)))
    features = z_scores.rows(counts, runtime.device)
    embedding = in_chunks(lambda rows: project(features(rows)), counts.shape[0], runtime.device)
    arrays |= store_layers("pca", [project]) | fit_classifier(embedding, reference, settings, runtime)
    return Fitted(genes, arrays)


def prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> EmbeddingScorer:
    (project,), classifier = (load_layers(name, arrays, runtime.device) for name in ("pca", "classifier"))
    return EmbeddingScorer(ZScores.restore(arrays, query.found), project, classifier)


METHOD = Method(Settings, fit, prepare, Z_SCORES, Abilities(embeds=True))
