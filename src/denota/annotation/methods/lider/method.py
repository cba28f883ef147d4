"""LIDER (PeerJ 11:e15862, 2023): a classifier on the code of a stacked denoising autoencoder."""

import hashlib
from dataclasses import dataclass

from scipy.sparse import csr_matrix

from denota.annotation.contract import Abilities, Fitted, Method, Query, Reference
from denota.annotation.methods.expression import Z_SCORES, ZScores, fit_z_scores
from denota.annotation.methods.lider.checkpoints import Checkpoint
from denota.annotation.methods.lider.classifier import ClassifierSettings, EmbeddingScorer, fit_classifier
from denota.annotation.methods.lider.stacked_autoencoder import Schedule, StackedAutoencoder, coder
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges
from denota.nn.dense import in_chunks, load_layers, store_layers


@dataclass(frozen=True)
class Settings(ClassifierSettings, Schedule):
    """The autoencoder's schedule and the classifier's."""

    def __post_init__(self) -> None:
        shares = ["corruption", "momentum"]
        check_ranges(self, may_be_zero=[*shares, "pretrain_epochs", "finetune_epochs"], under_one=shares)


def fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    counts = reference.counts()
    genes, arrays = fit_z_scores(counts)
    counts = counts[:, genes]
    features = ZScores.restore(arrays).rows(counts, runtime.device)
    checkpoint = Checkpoint(runtime.checkpoint, _fingerprint(counts, settings, runtime))
    autoencoder = StackedAutoencoder(len(genes), settings, runtime, checkpoint)
    autoencoder.fit(features, counts.shape[0])
    encode = coder(autoencoder.encoder)
    embedding = in_chunks(lambda rows: encode(features(rows)), counts.shape[0], runtime.device)
    arrays |= store_layers("encoder", autoencoder.encoder) | fit_classifier(embedding, reference, settings, runtime)
    checkpoint.discard()
    return Fitted(genes, arrays)


def _fingerprint(counts: csr_matrix, settings: Settings, runtime: Runtime) -> str:
    """Stands for all that decides the autoencoder. Labels do not."""
    digest = hashlib.sha256(repr((settings, runtime.seed, runtime.device.type)).encode())
    for part in (counts.data, counts.indices, counts.indptr):
        digest.update(part.data)
    return digest.hexdigest()


def prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> EmbeddingScorer:
    encoder, classifier = (load_layers(name, arrays, runtime.device) for name in ("encoder", "classifier"))
    return EmbeddingScorer(ZScores.restore(arrays, query.found), coder(encoder), classifier)


METHOD = Method(Settings, fit, prepare, Z_SCORES, Abilities(embeds=True, resumes=True))
