import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from denota import Annotator, DenotaError
from denota.annotation.sources.profiles.reading import read_profiles
from denota.annotation.sources.profiles.simulation import LABELS, simulated_reference


@pytest.fixture(scope="module")
def shares():
    rng = np.random.default_rng(0)
    levels = rng.lognormal(0, 1.5, (600, 1)) * rng.lognormal(0, 0.6, (600, 3))
    return pd.DataFrame(levels / levels.sum(axis=0), [f"GEN{gene}X" for gene in range(600)], ["B", "NK", "T"])


@pytest.mark.parametrize(
    "stored",
    [
        lambda shares: shares,
        lambda shares: shares * 1e6,
        lambda shares: shares * [250, 300, 400],  # mean counts, which are no higher than logs
        lambda shares: np.log1p(shares * 1e4),
        lambda shares: np.log1p(shares * [2500, 3000, 4000]),
        lambda shares: np.log2(shares * 1e6 + 1),
        lambda shares: np.log2(shares * 1e5),
        lambda shares: np.log10(shares * 1e6 + 1),
        lambda shares: shares.T,
        lambda shares: shares.reset_index(),
    ],
)
def test_every_scale_and_orientation_gives_the_same_shares(tmp_path, shares, stored):
    table = stored(shares)
    table.to_csv(tmp_path / "p.csv", index="index" not in table)
    for read in (read_profiles(table), read_profiles(tmp_path / "p.csv")):
        assert (read.types, read.genes) == (list(shares), list(shares.index))
        assert_allclose(read.shares, shares.T, rtol=1e-3)


@pytest.mark.parametrize(
    ("columns", "merged"),
    [
        (["B", "B", "T", "T"], True),
        (["B", "B.1", "T", "T.1"], True),
        (["B_rep1", "B_rep2", "T rep 1", "T rep 2"], True),
        (["B_1", "B_2", "T_1", "T_2"], True),
        (["B 1", "B 2", "T", "NK"], False),
        (["type 0", "type 1", "type 2", "type 3"], False),
    ],
)
def test_replicates_are_told_from_numbered_types(tmp_path, shares, columns, merged):
    table = shares[["B", "B", "T", "T"]] * np.random.default_rng(0).lognormal(0, 0.1, (600, 4)) * 1e6
    table.set_axis(columns, axis=1).to_csv(tmp_path / "p.csv")
    assert read_profiles(tmp_path / "p.csv").types == (["B", "B", "T", "T"] if merged else columns)


def test_simulated_cells_average_to_their_profile(shares):
    cells, _ = simulated_reference(shares, 0)
    pooled = cells.take(np.flatnonzero(cells.obs[LABELS] == "NK")).sum(axis=0).A1
    assert np.abs(pooled / pooled.sum() - shares["NK"]).sum() < np.abs(shares["T"] - shares["NK"]).sum() / 3


def test_tables_that_are_not_profiles_are_refused(shares):
    centred = shares.sub(shares.mean(axis=1), axis=0)
    for table, cause in [(centred, "z-scores"), (shares[["B"]], "2 to"), (shares.assign(T=0), "no expression.*'T'")]:
        with pytest.raises(DenotaError, match=cause):
            read_profiles(table)


def test_real_tables_are_read_on_their_own_scales(shared):
    for name, logged in [("IO.profiles.csv", False), ("Pancreas.profiles.csv", False), ("cbmc_ref.rda", True)]:
        assert ("not logged" not in read_profiles(shared / "cases/profiles" / name).decisions[0]) == logged


def test_the_audit_does_not_tell_apart_two_types_with_one_profile(shares):
    model = Annotator().fit_profiles(shares.assign(twin=shares["T"]))
    assert model.audit_.types["recall"][["T", "twin"]].mean() < 0.7
    assert model.audit_.types["recall"][["B", "NK"]].min() > 0.95
