"""Weighted linear models of many responses at once, and the moderated t-test of their effect (Smyth 2004)."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import optimize, special
from scipy.sparse import csr_matrix

MOST_PRIOR_FREEDOM = 1e4
"""Stands for infinity, where the responses' variances differ by no more than chance."""


@dataclass(frozen=True, eq=False)
class Design:
    """Observations in two groups. The effect is that of being `inside`, given the blocks and the covariates."""

    inside: np.ndarray
    blocks: np.ndarray
    """A code for each observation. Each block, such as a donor, has a baseline of its own."""
    covariates: list[np.ndarray] = field(default_factory=list)

    @cached_property
    def _members(self) -> csr_matrix:
        """Blocks by observations."""
        codes = np.unique(self.blocks, return_inverse=True)[1]
        return csr_matrix((np.ones(len(codes)), (codes, np.arange(len(codes)))))

    def within_blocks(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`values` (observations, responses) less their block's weighted mean, which spares fitting the baselines."""
        return values - self._members.T @ (self._members @ (values * weights) / (self._members @ weights))

    def adjusted_for(self, covariate: np.ndarray) -> Self:
        """With one more covariate, unless it says nothing that the blocks and the others do not."""
        return self if self._explains(covariate) else replace(self, covariates=[*self.covariates, covariate])

    def _explains(self, column: np.ndarray) -> bool:
        columns = np.column_stack([*self.covariates, column]).astype(float)
        columns = self.within_blocks(columns / np.maximum(columns.std(axis=0), 1e-9), np.ones(columns.shape))
        return np.linalg.matrix_rank(columns, tol=1e-6) < columns.shape[1]

    @property
    def is_confounded(self) -> bool:
        """Whether the blocks and covariates give the groups away, so that there is no effect left to estimate."""
        return self._explains(self.inside)

    @property
    def freedom(self) -> int:
        """The residual degrees of freedom."""
        return len(self.inside) - self._members.shape[0] - len(self.covariates) - 1


@dataclass(frozen=True, eq=False)
class Fit:
    """For each response, the effect of being inside."""

    effects: np.ndarray
    unit_errors: np.ndarray
    """The standard errors that the effects would have at a residual variance of 1."""
    variances: np.ndarray
    fitted: np.ndarray
    """Observations by responses."""
    freedom: int

    def moderated_t(self, most_prior_freedom: float = MOST_PRIOR_FREEDOM) -> tuple[np.ndarray, float]:
        """Each effect's t, with its variance shrunk towards those of the others, and the degrees of freedom."""
        prior, prior_freedom = _variance_prior(self.variances, self.freedom, most_prior_freedom)
        freedom = self.freedom + prior_freedom
        shrunk = (self.freedom * self.variances + prior_freedom * prior) / freedom
        return self.effects / (self.unit_errors * np.sqrt(shrunk)), min(freedom, self.freedom * len(shrunk))


def fit(values: np.ndarray, design: Design, weights: np.ndarray | None = None) -> Fit:
    """Weighted least squares for each column of `values` (observations, responses), with weights of that shape."""
    weights = np.ones(values.shape) if weights is None else weights
    residuals = design.within_blocks(values, weights)
    # Gram-Schmidt, with the groups last: their coefficient is then the effect given all the rest.
    earlier: list[tuple[np.ndarray, np.ndarray]] = []
    for term in [*design.covariates, design.inside]:
        column = design.within_blocks(term[:, None].astype(float), weights)
        for other, dual in earlier:
            column -= other * (dual * column).sum(axis=0)
        information = (weights * column**2).sum(axis=0)
        dual = weights * column / information
        coefficients = (dual * residuals).sum(axis=0)
        residuals -= column * coefficients
        earlier.append((column, dual))
    variances = (weights * residuals**2).sum(axis=0) / max(design.freedom, 1)
    return Fit(coefficients, information**-0.5, variances, values - residuals, design.freedom)


def _variance_prior(variances: np.ndarray, freedom: int, most_freedom: float) -> tuple[float, float]:
    """The scaled inverse chi-squared distribution that the variances come from, by the moments of their logs."""

    def log_bias(degrees: float) -> float:
        return special.digamma(degrees / 2) - np.log(degrees / 2)

    def excess(degrees: float) -> float:
        return special.polygamma(1, degrees / 2) - spread

    logs = np.log(np.maximum(variances, 1e-5 * np.median(variances) + 1e-12)) - log_bias(freedom)
    if len(logs) < 3:  # too few to have a spread
        return np.exp(logs.mean()), 1e-6
    spread = logs.var(ddof=1) - special.polygamma(1, freedom / 2)
    prior_freedom = most_freedom if excess(most_freedom) >= 0 else optimize.brentq(excess, 1e-3, most_freedom)
    return np.exp(logs.mean() + log_bias(prior_freedom)), prior_freedom


def two_sided(t: np.ndarray, freedom: float) -> np.ndarray:
    return 2 * special.stdtr(freedom, -np.abs(t))


def adjusted(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment, over the p-values that are not NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    scaled = p_values[order]  # changed in place, as there can be millions
    scaled *= len(order)
    scaled /= np.arange(1, len(order) + 1)
    np.minimum.accumulate(scaled[::-1], out=scaled[::-1])
    result = np.full(len(p_values), np.nan)
    result[order] = scaled
    return result
