"""LIDER (PeerJ 11:e15862, 2023): a classifier on the code of a stacked denoising autoencoder."""

import hashlib
from dataclasses import dataclass

from scipy.sparse import csr_matrix

from denota.annotation.contract import Abilities, Fitted, Method, Query, Reference
from denota.annotation.methods.expression import Z_SCORES, ZScores, fit_z_scores
from denota.annotation.methods.lider.checkpoints import Checkpoint
from denota.annotation.methods.lider.classifier import ClassifierSettings, EmbeddingScorer, fit_classifier
from denota.annotation.methods.lider.stacked_autoencoder import Schedule, StackedAutoencoder, coder
from denota.cells.arithmetic import cell_totals
from denota.cells.genes.matching import gene_list_id, match_genes
from denota.cells.matrix import stack
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges
from denota.nn.dense import in_chunks, load_layers, store_layers


@dataclass(frozen=True)
class Settings(ClassifierSettings, Schedule):
    """The autoencoder's schedule and the classifier's."""

    query_cells: int = 5000
    """The scaler and the autoencoder also see up to so many cells of a known query, as in the authors' program."""

    def __post_init__(self) -> None:
        shares = ["corruption", "momentum"]
        check_ranges(self, may_be_zero=[*shares, "pretrain_epochs", "finetune_epochs", "query_cells"], under_one=shares)


def fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    counts = stack([reference.counts(), *_query_counts(reference, settings.query_cells, runtime.seed)])
    genes, arrays = fit_z_scores(counts)
    counts = counts[:, genes]
    features = ZScores.restore(arrays).rows(counts, runtime.device)
    checkpoint = Checkpoint(runtime.checkpoint, _fingerprint(counts, settings, runtime))
    autoencoder = StackedAutoencoder(len(genes), settings, runtime, checkpoint)
    autoencoder.fit(features, counts.shape[0])
    encode = coder(autoencoder.encoder)
    embedding = in_chunks(lambda rows: encode(features(rows)), len(reference.codes), runtime.device)
    arrays |= store_layers("encoder", autoencoder.encoder) | fit_classifier(embedding, reference, settings, runtime)
    checkpoint.discard()
    return Fitted(genes, arrays)


def _query_counts(reference: Reference, limit: int, seed: int) -> list[csr_matrix]:
    """A sample of the query over the reference's genes, if there is one. Empty cells are left out."""
    query = reference.query
    if query is None or not min(query.n_cells, limit):
        return []
    genes = reference.match.table["gene"].tolist()
    match = match_genes(genes, query, gene_list=gene_list_id(reference.cells))
    counts = match.project(query.take(query.sample(limit, seed)))
    return [counts[cell_totals(counts) > 0]]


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
