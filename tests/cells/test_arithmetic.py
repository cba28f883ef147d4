"""Sums over sparse blocks, against the same over dense ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

from denota.cells.arithmetic import cell_totals, group_means, group_sums
from denota.cells.matrix import take_columns


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
@pytest.mark.parametrize("empty", [[], [0, 4, 5, 11], range(12)])
def test_sums_allow_for_empty_cells_and_groups_and_do_not_overflow(dtype, empty):
    rng = np.random.default_rng(0)
    dense = (rng.integers(250, size=(12, 9)) * (rng.random((12, 9)) < 0.5)).astype(dtype)
    dense[list(empty)] = 0
    sparse, codes = csr_matrix(dense), np.tile([0, 1, 3], 4)
    sums = np.array([dense[codes == code].sum(axis=0, dtype=float) for code in range(5)])
    assert_array_equal(cell_totals(sparse), dense.sum(axis=1, dtype=float))
    for block in (sparse, dense):
        assert_array_equal(group_sums(block, codes, 5), sums)
        assert_allclose(group_means(block, codes, 5), sums / 4)
    assert_array_equal(take_columns(sparse, np.array([7, 0, 3])).toarray(), dense[:, [7, 0, 3]])
