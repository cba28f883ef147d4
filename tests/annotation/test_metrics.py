import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as oracle

from denota.annotation import metrics


@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    # "a" is never predicted, and "e" is never true.
    truth, predicted = rng.choice(list("abcd"), 60), rng.choice(list("bcde"), 60)
    confusion = metrics.confusion(truth, predicted)
    precision, recall, f1, cells = oracle.precision_recall_fscore_support(truth, predicted, zero_division=np.nan)
    assert_array_equal(confusion, oracle.confusion_matrix(truth, predicted))
    assert_allclose(metrics.per_type(confusion), np.column_stack([cells, recall, precision, f1]))
    assert metrics.accuracy(confusion) == pytest.approx(oracle.accuracy_score(truth, predicted))
    assert metrics.macro_f1(confusion) == pytest.approx(
        oracle.f1_score(truth, predicted, labels=list("abcd"), average="macro")
    )
