"""The stored values of a data set, behind one small interface."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix


class Matrix(Protocol):
    """Cells by features, in memory or on disk. It can be pickled; one on disk then reopens its file."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def rows(self, index: np.ndarray) -> csr_matrix:
        """A copy of the rows at `index` (ascending, unique), as stored."""


@dataclass(frozen=True)
class MemoryMatrix:
    """A dense array or a CSR matrix."""

    values: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def rows(self, index: np.ndarray) -> csr_matrix:
        return csr_matrix(self.values[index])
