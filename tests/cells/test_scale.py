import numpy as np
import pytest
from anndata import AnnData
from files import dense
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from simulated import simulate

from denota import DenotaError
from denota.io.reading import open_cells
from denota.options import ReadOptions

COUNTS = simulate(60, genes=400, depth=600).X.toarray().astype(float)
RNG = np.random.default_rng(0)
RPKM = COUNTS * 50 / RNG.lognormal(0.5, 0.7, 400) / COUNTS.sum(axis=1, keepdims=True) * 1e3
TPM = RPKM / RPKM.sum(axis=1, keepdims=True) * 1e6


def opened(values, **options):
    return open_cells(AnnData(csr_matrix(values.astype(np.float32))), ReadOptions(**options))


def normalised(counts, total):
    return counts / counts.sum(axis=1, keepdims=True) * total if total else counts


@pytest.mark.parametrize("base", [np.e, 2, 10, 5, 1.5])
@pytest.mark.parametrize("total", [None, 1, 100, 613.5, 1e4, 1e6])
def test_counts_come_back_from_any_log_of_any_total(base, total):
    cells = opened(np.log1p(normalised(COUNTS, total)) / np.log(base))
    assert (cells.scale, cells.values) == ("logged", "whole")
    assert_array_equal(dense(cells), COUNTS)


@pytest.mark.parametrize("total", [1, 613.5, 1e4, 1e6])
def test_counts_come_back_from_normalised_values(total):
    cells = opened(normalised(COUNTS, total))
    assert (cells.scale, cells.values) == ("normalised", "whole")
    assert_array_equal(dense(cells), COUNTS)


def test_counts_come_back_from_a_rounded_subset_of_genes():
    cells = opened(np.log1p(normalised(COUNTS, 1e4)).round(4)[:, :150])
    assert_array_equal(dense(cells), COUNTS[:, :150])


def test_a_cell_whose_smallest_count_is_two_is_not_halved():
    counts = COUNTS.copy()
    counts[7][counts[7] == 1] = 0
    assert_array_equal(dense(opened(np.log1p(normalised(counts, 1e4)))), counts)


@pytest.mark.parametrize("values", [RPKM, RPKM.round(1), TPM, TPM.round(), TPM / 1e6, RPKM[:, :100]])
def test_rpkm_and_tpm_are_left_as_they_are(values):
    cells = opened(values)
    assert (cells.scale, cells.values) == ("normalised", "normalised")
    assert_allclose(dense(cells), values, rtol=1e-6)


def test_the_rounding_of_logged_rpkm_is_not_taken_for_counts():
    rounded = (RPKM / 500).round(1)
    cells = opened(np.log2(1 + rounded))
    assert (cells.scale, cells.values) == ("logged", "normalised")
    assert_allclose(dense(cells), rounded, rtol=1e-4)


@pytest.mark.parametrize("base", [np.e, 2, 10])
def test_the_base_of_logged_tpm_is_found_by_the_totals(base):
    cells = opened(np.log1p(TPM) / np.log(base))
    assert (cells.scale, cells.values) == ("logged", "normalised")
    assert_allclose(dense(cells), TPM, rtol=1e-4)


def test_a_base_that_the_values_do_not_show_is_said_to_be_assumed_and_can_be_given():
    logged = np.log10(1 + RPKM[:, :100])
    assert "assumed" in opened(logged).decisions[0]
    assert_allclose(dense(opened(logged, log_base=10)), RPKM[:, :100], rtol=1e-4)


@pytest.mark.parametrize(
    "values",
    [
        COUNTS * RNG.uniform(0.97, 1, COUNTS.shape),
        np.minimum(COUNTS, 12) * RNG.uniform(0.97, 1, COUNTS.shape),
        COUNTS + 0.5 * (RNG.random(COUNTS.shape) < 0.05),
        -256 * np.log1p(-np.minimum(COUNTS, 200) / 256),
    ],
    ids=["decontaminated", "shallow", "multi-mapped", "collision-corrected"],
)
def test_fractional_counts_are_not_taken_for_logs(values):
    cells = opened(values)
    assert (cells.scale, cells.values) == ("counts", "fractional")
    assert_allclose(dense(cells), values, rtol=1e-6)


def test_the_given_scale_wins():
    logged = np.log1p(COUNTS)
    assert_allclose(dense(opened(logged, scale="counts")), logged, rtol=1e-6)


def test_scaled_values_are_refused():
    with pytest.raises(DenotaError, match=r"negative values.*scaled"):
        opened(COUNTS - COUNTS.mean(axis=0))


def test_counts_and_logs_in_one_matrix_are_refused():
    with pytest.raises(DenotaError, match="mixes"):
        opened(np.vstack([COUNTS[:30], np.log1p(normalised(COUNTS[30:], 1e4))]))


@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_a_bad_value_that_the_sample_missed_is_named(value):
    adata = simulate(3000, genes=40, depth=100)
    adata.X.data[adata.X.indptr[50]] = value
    with pytest.raises(DenotaError, match=adata.obs_names[50]):
        dense(open_cells(adata))


def test_the_matrix_closest_to_counts_is_chosen():
    adata = simulate(60)
    counts, logged = adata.X.toarray(), np.log1p(normalised(adata.X.toarray(), 1e4))
    adata.X = logged - logged.mean(axis=0)
    adata.layers.update(unspliced=counts // 2, denoised=counts + 1, lognorm=logged)
    assert open_cells(adata).layer == "lognorm"
    adata.layers["original"] = counts
    assert open_cells(adata).layer == "original"
    assert_array_equal(dense(open_cells(adata, ReadOptions(layer="unspliced"))), counts // 2)
    with pytest.raises(DenotaError, match=r"no matrix 'count'.*'original'"):
        open_cells(adata, ReadOptions(layer="count"))


def test_the_real_data_sets_are_judged_as_their_sources_describe_them(shared):
    unusual = {
        "li_crc_normal_mucosa": ("counts", "fractional"),
        "panc8_small": ("counts", "fractional"),
        "tasic_interneurons": ("normalised", "normalised"),
        "yan": ("normalised", "normalised"),
        "xin_subset_log": ("logged", "whole"),
    }
    for path in (shared / "data").glob("*.h5ad"):
        cells = open_cells(path)
        assert (cells.scale, cells.values) == unusual.get(path.stem, ("counts", "whole")), path
        features = cells.source.main.var.index
        assert cells.var.index.equals(features[~features.str.startswith("ERCC-")]), path  # spike-ins are not genes


def test_genes_scaled_without_centring_are_refused():
    logged = np.log1p(normalised(COUNTS, 1e4))
    with pytest.raises(DenotaError, match="standard deviations"):
        opened(logged / logged.std(axis=0).clip(min=0.1))


def test_a_denoised_layer_is_not_taken_for_the_counts_whatever_its_name():
    adata = AnnData(COUNTS - COUNTS.mean(axis=0), layers={"dn": (COUNTS + COUNTS.mean(axis=0) + 0.01) / 2})
    with pytest.raises(DenotaError, match="no usable matrix"):
        open_cells(adata)


@pytest.mark.parametrize("total", [None, 613.5, 1e4])
def test_square_roots_are_not_taken_for_logs(total):
    assert_array_equal(dense(opened(np.sqrt(normalised(COUNTS, total)))), COUNTS)


def test_the_roots_of_values_that_were_never_counts_are_undone():
    assert_allclose(dense(opened(np.sqrt(TPM / 1e3))), TPM / 1e3, rtol=1e-5)


@pytest.mark.parametrize(("layer", "schema"), [("SCT_counts", False), ("soupX", False), ("counts", True)])
def test_the_original_counts_win_over_corrected_ones(layer, schema):
    adata = AnnData(COUNTS, layers={layer: COUNTS // 2}, uns={"schema_version": "5.0.0"} if schema else {})
    adata.raw, adata.X = adata.copy(), np.log1p(normalised(COUNTS, 1e4))
    assert open_cells(adata).layer == "raw"
    adata.raw = None
    assert open_cells(adata).layer == (layer if schema else "X")


def test_an_empty_matrix_is_said_to_be_empty_unless_a_layer_has_counts():
    with pytest.raises(DenotaError, match="matrix is empty"):
        opened(0 * COUNTS)
    assert open_cells(AnnData(0 * COUNTS, layers={"counts": COUNTS})).layer == "counts"
