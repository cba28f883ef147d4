"""Mean expression profiles of a reference's types and states. They stand in for its cells in the model file."""

import numpy as np
from scipy.sparse import csr_matrix

from denota.annotation.methods.default.arrays import unit_length, unit_sum
from denota.annotation.methods.default.networks.power_transform import roots_of
from denota.annotation.methods.default.query.space import COMPONENTS, spherical_means
from denota.annotation.methods.default.shrinkage import dispersions, shrink
from denota.cells.arithmetic import cell_totals, fingerprints, group_means, principal_axes, scaled

NEAREST = 3
"""A group borrows from the others by this inverse power of their squared distance: in effect from its sisters."""
STATE_CELLS = 15
"""A type of `STATE_CELLS * n**2` cells is divided into `n` states."""
MOST_STATES = 8
FEWEST_IN_STATE = 10
"""A smaller state would be close to one cell's counts, and is as likely to be damaged cells as a state."""
STAND_INS = 20
"""How many simulated cells replace those of a tiny type."""
BLUR = 0.1
"""The sd of the log-normal noise on a tiny type's profile, which keeps its cells' counts from being worked out."""


def shrunken_profiles(counts: csr_matrix, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's share of each gene (groups, genes), and each gene's dispersion within groups.

    A group differs from its nearest groups only in the genes where its cells show that beyond sampling noise.
    """
    count, sizes = groups.max() + 1, np.bincount(groups).astype(np.float32)[:, None]
    means = group_means(scaled(counts), groups, count)
    molecule = group_means(1 / cell_totals(counts).clip(min=1)[:, None], groups, count)  # as a share of a cell
    dispersion = dispersions(counts, groups, means)

    overlaps = np.sqrt(means) @ np.sqrt(means).T
    distances = (overlaps.diagonal()[:, None] + overlaps.diagonal() - 2 * overlaps).clip(min=1e-6)
    np.fill_diagonal(distances, np.inf)
    borrowing = unit_sum((distances.min(axis=1, keepdims=True) / distances) ** NEAREST)
    pseudocount = molecule / sizes / 2
    own, sisters = means + pseudocount, borrowing @ means + pseudocount
    noise = (2 * molecule / (own + sisters) + dispersion) * (1 / sizes + borrowing**2 @ (1 / sizes))
    return unit_sum(sisters * np.exp(shrink(np.log(own / sisters), noise))), dispersion


def simulate_stand_ins(
    counts: csr_matrix, codes: np.ndarray, tiny: np.ndarray, seed: int
) -> tuple[csr_matrix, np.ndarray]:
    """Simulated cells, with their types, to train on in place of the real cells of the types `tiny`.

    Each is a real cell of the nearest larger type, with molecules taken and added to give it the tiny type's profile.
    So it varies as real cells do, and the networks cannot know it by being simulated.
    """
    # The model file states the seed, so the noise also depends on counts that it does not hold.
    rng = np.random.default_rng([seed, *fingerprints(counts[np.isin(codes, tiny)]).view(np.uint32)])
    profiles, dispersion = shrunken_profiles(counts, codes)
    larger, parts = np.setdiff1d(codes, tiny), []
    for code in tiny:
        # Shrinkage leaves a distinct type too much of its sister's markers. But a type of one cell gets nothing else.
        own = scaled(counts[codes == code]).toarray()
        wanted = (profiles[code] + (len(own) - 1) * own.mean(axis=0)) / len(own) * rng.lognormal(0, BLUR, own.shape[1])
        cells, had = np.zeros((STAND_INS, counts.shape[1])), np.zeros_like(wanted)
        depths = np.full(STAND_INS, cell_totals(counts[codes == code]).mean() * rng.lognormal(0, BLUR))
        if len(larger):
            sister = larger[np.argmax(np.sqrt(profiles[larger]) @ np.sqrt(wanted))]
            cells, had = counts[rng.choice(np.flatnonzero(codes == sister), STAND_INS)].toarray(), profiles[sister]
            depths = cells.sum(axis=1)
        kept = rng.binomial((cells + rng.random(cells.shape)).astype(int), wanted / np.maximum(wanted, had))
        added = (wanted - had).clip(min=0) * depths[:, None]
        parts.append(kept + rng.poisson(rng.gamma(1 / dispersion, added * dispersion)))
    return csr_matrix(np.vstack(parts).astype(np.float32)), np.repeat(tiny, STAND_INS)


def divide_into_states(counts: csr_matrix, codes: np.ndarray) -> np.ndarray:
    """Each cell's state. A label such as "lymphoid" covers cells that are all unlike the label's mean profile."""
    values = unit_length(roots_of(counts))
    values -= values.mean(axis=0)
    positions = values @ principal_axes(values, COMPONENTS, rounds=2)
    states = codes * MOST_STATES
    for code, size in enumerate(np.bincount(codes)):
        if (count := min(int(np.sqrt(size / STATE_CELLS)), MOST_STATES)) > 1:
            directions = unit_length(positions[codes == code] - positions[codes == code].mean(axis=0))
            closeness = directions @ spherical_means(directions, count).T
            large = np.bincount(closeness.argmax(axis=1)) >= FEWEST_IN_STATE
            states[codes == code] += closeness[:, large].argmax(axis=1)
    return np.unique(states, return_inverse=True)[1]
