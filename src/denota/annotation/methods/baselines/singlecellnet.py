"""SingleCellNet (Tan and Cahan 2019), reimplemented: a random forest on which of two genes is the higher."""

from collections import Counter
from dataclasses import dataclass, fields

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.contract import Abilities, Block, Fitted, Method, Query, Reference, Scores
from denota.annotation.methods.baselines.forest import UNKNOWN, Forest
from denota.annotation.methods.expression import TOTAL
from denota.cells.arithmetic import gene_moments, scaled
from denota.errors import DenotaError
from denota.model.file import Arrays
from denota.model.runtime import Runtime
from denota.model.settings import check_ranges

USES_OF_A_GENE = 3


@dataclass(frozen=True)
class Settings:
    cells_per_type: int = 100
    genes_per_type: int = 10
    """So many that are high in the type, and as many that are low."""
    pairs_per_type: int = 25
    random_cells: int = 70
    trees: int = 1000

    def __post_init__(self) -> None:
        check_ranges(self, may_be_zero=["random_cells"])


def fit(reference: Reference, settings: Settings, runtime: Runtime) -> Fitted:
    rng = np.random.default_rng(runtime.seed)
    members = [np.flatnonzero(reference.codes == code) for code in range(len(reference.types))]
    chosen = np.sort(np.concatenate([rng.permutation(cells)[: settings.cells_per_type] for cells in members]))
    counts, codes = reference.counts(chosen), reference.codes[chosen]
    pairs = select_pairs(counts, codes, settings)
    features = compare_pairs(counts, pairs)
    shuffled = rng.permuted(rng.permuted(features, axis=0), axis=1)
    random = rng.permutation(shuffled)[: settings.random_cells]
    classes = np.concatenate([codes, np.full(len(random), len(members))])
    forest = Forest.fit(np.vstack([features, random]), classes, settings.trees, runtime.seed)
    genes, positions = np.unique(pairs, return_inverse=True)
    return Fitted(genes, vars(forest) | {"pairs": positions.reshape(-1, 2), "n_types": np.array([len(members)])})


def compare_pairs(counts: csr_matrix, pairs: np.ndarray) -> np.ndarray:
    """(cells, pairs): 1 where the pair's first gene has strictly more counts than its second."""
    return (counts[:, pairs[:, 0]] > counts[:, pairs[:, 1]]).toarray().view(np.uint8)


def select_pairs(counts: csr_matrix, codes: np.ndarray, settings: Settings) -> np.ndarray:
    """The gene pairs (pairs, 2) whose order best marks each type."""
    genes, values = _detected_genes(counts)
    if len(genes) < 2:
        raise DenotaError("SingleCellNet needs at least two expressed genes, and the reference has fewer.")
    pairs = []
    for code in range(codes.max() + 1):
        member = codes == code
        ranked = genes[np.argsort(-_correlations(values, member), kind="stable")]
        if len(ranked) > 2 * settings.genes_per_type:
            ranked = np.concatenate([ranked[: settings.genes_per_type], ranked[-settings.genes_per_type :]])
        candidates = ranked[np.column_stack(np.triu_indices(len(ranked), 1))]
        scores = _correlations(csr_matrix(compare_pairs(counts, candidates), dtype=np.float32), member)
        pairs += _diverse(candidates[np.argsort(-scores, kind="stable")], settings.pairs_per_type)
    return np.unique(pairs, axis=0)


def _detected_genes(counts: csr_matrix) -> tuple[np.ndarray, csr_matrix]:
    """The genes that are common, or rare but strong, and their log expression."""
    values = scaled(counts, TOTAL)
    values.data = np.log1p(values.data * (values.data >= 0.25))
    values.eliminate_zeros()
    detected = values.getnnz(axis=0) / values.shape[0]
    strong = gene_moments(values)[0] > 2 * detected  # the mean of the non-zero values is above 2
    genes = np.flatnonzero((detected > 0.05) | ((detected > 0.001) & strong))
    return genes, values[:, genes]


def _correlations(values: csr_matrix, member: np.ndarray) -> np.ndarray:
    """Pearson's r of each column with membership; 0 for a constant column."""
    sd = gene_moments(values)[1] * member.std()
    covariance = (member - member.mean()) @ values / len(member)
    return np.divide(covariance, sd, out=np.zeros_like(sd), where=sd > 1e-6)


def _diverse(ranked: np.ndarray, wanted: int) -> list[tuple[int, int]]:
    """The first `wanted` pairs, passing over those with a gene that is used up."""
    uses: Counter[int] = Counter()
    accepted: list[tuple[int, int]] = []
    for first, second in ranked.tolist():
        if len(accepted) < wanted and max(uses[first], uses[second]) < USES_OF_A_GENE:
            accepted.append((first, second))
            uses.update((first, second))
    return accepted


@dataclass(frozen=True, eq=False)
class ForestScorer:
    forest: Forest
    pairs: np.ndarray
    incomplete: np.ndarray
    """The pairs of which the query lacks a gene."""
    n_types: int

    def __call__(self, block: Block) -> Scores:
        features = compare_pairs(block.counts, self.pairs)
        features[:, self.incomplete] = UNKNOWN
        shares = self.forest.vote_shares(features, self.n_types + 1)
        types, random = shares[:, :-1], shares[:, -1]
        weights = types + np.float32(1e-9)  # a cell that every tree calls random gets equal probabilities
        return Scores(weights / weights.sum(axis=1, keepdims=True), novelty=random, novel=random > types.max(axis=1))


def prepare(arrays: Arrays, settings: Settings, query: Query, runtime: Runtime) -> ForestScorer:
    forest = Forest(*(arrays[part.name] for part in fields(Forest)))
    first, second = query.found[arrays["pairs"].T]
    return ForestScorer(forest, arrays["pairs"], ~(first & second), arrays["n_types"].item())


METHOD = Method(
    Settings,
    fit,
    prepare,
    "Each feature says whether the first of a pair of marker genes has more counts than the second.",
    Abilities(streams=True),
)
