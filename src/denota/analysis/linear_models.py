"""Weighted linear models of many responses at once, and the moderated t-test of their effect (Smyth 2004)."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import optimize, special
from scipy.sparse import csr_matrix

MOST_PRIOR_FREEDOM = 1e4
"""Stands for infinity, where the responses' variances differ by no more than chance."""
ROUNDING = 1e-12
"""A term that has only this share of its sum of squares left is explained by those before it."""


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
        totals = (self._members @ weights).clip(min=np.finfo(float).tiny)
        return values - self._members.T @ (self._members @ (values * weights) / totals)

    def freedom_within_blocks(self, observed: np.ndarray) -> np.ndarray:
        """For each response, its observations less the blocks that they are in."""
        return observed.sum(axis=0) - np.count_nonzero(self._members @ observed, axis=0)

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
    """NaN where a response's observations leave no effect to estimate."""
    unit_errors: np.ndarray
    """The standard errors that the effects would have at a residual variance of 1."""
    variances: np.ndarray
    fitted: np.ndarray
    """Observations by responses."""
    freedom: np.ndarray
    """Each response's residual degrees of freedom."""

    def moderated_t(self, most_prior_freedom: float = MOST_PRIOR_FREEDOM) -> tuple[np.ndarray, np.ndarray]:
        """Each effect's t, with its variance shrunk towards those of the others, and its degrees of freedom."""
        varying = self.freedom > 0
        prior, prior_freedom = _variance_prior(self.variances[varying], self.freedom[varying], most_prior_freedom)
        freedom = self.freedom + prior_freedom
        shrunk = (self.freedom * self.variances + prior_freedom * prior) / freedom
        return self.effects / (self.unit_errors * np.sqrt(shrunk)), np.minimum(freedom, self.freedom.sum())


def fit(values: np.ndarray, design: Design, weights: np.ndarray | None = None) -> Fit:
    """Weighted least squares for each column of `values` (observations, responses), with weights of that shape.

    A value of weight zero is missing, and costs its response a degree of freedom.
    """
    weights = np.ones(values.shape) if weights is None else weights
    residuals, freedom = design.within_blocks(values, weights), design.freedom_within_blocks(weights > 0)
    # Gram-Schmidt, with the groups last: their coefficient is then the effect given all the rest.
    earlier: list[tuple[np.ndarray, np.ndarray]] = []
    for term in (term.astype(float) for term in [*design.covariates, design.inside]):
        column = design.within_blocks(term[:, None], weights)
        for other, dual in earlier:
            column -= other * (dual * column).sum(axis=0)
        information = (weights * column**2).sum(axis=0)
        is_estimable = information > ROUNDING * (term**2 @ weights)
        information[~is_estimable] = np.inf
        dual = weights * column / information
        coefficients = (dual * residuals).sum(axis=0)
        residuals -= column * coefficients
        freedom -= is_estimable
        earlier.append((column, dual))
    variances = (weights * residuals**2).sum(axis=0) / freedom.clip(min=1)
    effects = np.where(is_estimable, coefficients, np.nan)
    return Fit(effects, information**-0.5, variances, values - residuals, freedom)


def _variance_prior(variances: np.ndarray, freedom: np.ndarray, most_freedom: float) -> tuple[float, float]:
    """The scaled inverse chi-squared distribution that the variances come from, by the moments of their logs."""

    def log_bias(degrees: float | np.ndarray) -> np.ndarray:
        return special.digamma(degrees / 2) - np.log(degrees / 2)

    def excess(degrees: float) -> float:
        return special.polygamma(1, degrees / 2) - spread

    distinct, which = np.unique(freedom, return_inverse=True)  # few, and the special functions are slow
    logs = np.log(np.maximum(variances, 1e-5 * np.median(variances) + 1e-12)) - log_bias(distinct)[which]
    if len(logs) < 3:  # too few to have a spread
        return np.exp(logs.mean()), 1e-6
    spread = logs.var(ddof=1) - special.polygamma(1, distinct / 2)[which].mean()
    prior_freedom = most_freedom if excess(most_freedom) >= 0 else optimize.brentq(excess, 1e-3, most_freedom)
    return np.exp(logs.mean() + log_bias(prior_freedom)), prior_freedom


def two_sided(t: np.ndarray, freedom: np.ndarray) -> np.ndarray:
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
