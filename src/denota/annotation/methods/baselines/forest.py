"""A random forest on binary features, as plain arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from denota.cells.matrix import spans

UNKNOWN = 2
"""The value of a feature that cannot be told, beside 0 and 1."""
CHUNK_ROWS = 64


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees, numbered in one sequence."""

    roots: np.ndarray
    feature: np.ndarray
    """What each node asks about; negative at a leaf."""
    children: np.ndarray
    """(nodes, 3): the next node when the feature is 0, 1 or `UNKNOWN`."""
    vote: np.ndarray
    """The commonest class at each node."""

    @classmethod
    def fit(cls, features: np.ndarray, classes: np.ndarray, trees: int, seed: int) -> Self:
        """Grow full-depth trees on bootstrap samples. `classes` run from 0 without a gap."""
        from sklearn.ensemble import RandomForestClassifier

        grown = [tree.tree_ for tree in RandomForestClassifier(trees, random_state=seed).fit(features, classes)]
        roots = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
        rng = np.random.default_rng(seed)
        children = []
        for root, tree in zip(roots, grown, strict=True):
            # An unknown feature takes a branch drawn in proportion to its cells, so the trees average over both.
            left, right, cells = tree.children_left, tree.children_right, tree.weighted_n_node_samples
            blind = np.where(rng.random(tree.node_count) * cells < cells[left], left, right)
            children.append(root + np.column_stack([left, right, blind]))
        feature = np.concatenate([tree.feature for tree in grown])
        vote = np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in grown])
        return cls(*(array.astype(np.int32) for array in (roots, feature, np.concatenate(children), vote)))

    def vote_shares(self, features: np.ndarray, n_classes: int) -> np.ndarray:
        """The share of trees (rows, classes) that vote for each class."""
        votes = [self._count_votes(features[rows], n_classes) for rows in spans(len(features), CHUNK_ROWS)]
        return np.concatenate(votes) / len(self.roots)

    def _count_votes(self, features: np.ndarray, n_classes: int) -> np.ndarray:
        """Walk every row down every tree at once, a level at a time."""
        votes = np.zeros(len(features) * n_classes, np.float32)
        rows, nodes = np.repeat(np.arange(len(features)), len(self.roots)), np.tile(self.roots, len(features))
        while len(nodes):
            asked = self.feature[nodes]
            inner = asked >= 0
            votes += np.bincount(rows[~inner] * n_classes + self.vote[nodes[~inner]], minlength=len(votes))
            rows = rows[inner]
            nodes = self.children[nodes[inner], features[rows, asked[inner]]]
        return votes.reshape(-1, n_classes)
