import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.device import as_matrix
from gpuforest.inputs.encoder import fit_encoder
from gpuforest.inputs.features import read_features

RNG = np.random.default_rng(0)


def codes_of(*columns):
    features, nothing = read_features(np.column_stack(columns)), np.zeros(len(columns[0]), int)
    encoder, codes, _ = fit_encoder(features, nothing[None], nothing, nothing, CpuDevice())
    np.testing.assert_array_equal(as_matrix(encoder.encode(features, {}, CpuDevice())), as_matrix(codes))
    return as_matrix(codes).T.astype(int)


@given(st.lists(st.floats() | st.sampled_from([1.0, np.nextafter(1, 2), 5e-324, 0.0]), min_size=1, max_size=60))
def test_few_values_get_their_exact_ranks(column):
    distinct = sorted({value for value in column if value == value})
    assert codes_of(column)[0].tolist() == [distinct.index(value) if value == value else 255 for value in column]


@given(st.integers(0, 1000), st.integers(200, 3000), st.floats(0, 0.9))
def test_codes_rise_with_the_values_use_every_bin_and_ignore_other_columns(seed, n_values, share_missing):
    rng = np.random.default_rng(seed)
    column = np.where(rng.random(3000) < share_missing, np.nan, np.floor(n_values ** rng.random(3000)))
    (alone,), (_, beside) = codes_of(column), codes_of(rng.normal(size=3000), column)
    known = ~np.isnan(column)
    np.testing.assert_array_equal(alone, beside)
    assert (np.diff(alone[known][column[known].argsort()]) >= 0).all()
    assert len(set(alone[known])) == min(255, len(set(column[known])))


@given(st.lists(st.floats(allow_nan=False), min_size=6, max_size=40), st.integers(0, 100))
def test_many_rows_are_encoded_as_a_plain_search_would(values, seed):
    rng = np.random.default_rng(seed)
    column = rng.choice([*values, *rng.normal(size=seed), np.nan], 2000)
    expected = np.where(np.isnan(column), 255, np.unique(column, return_inverse=True)[1])
    np.testing.assert_array_equal(codes_of(column)[0], expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_frequent_counts_have_bins_of_their_own(sign):
    counts = sign * np.floor(RNG.lognormal(1, 3, 100_000))
    (codes,) = codes_of(counts)
    for value in sign * np.arange(8):
        assert set(counts[codes == codes[counts == value][0]]) == {value}


def test_the_tails_have_finer_bins():
    sizes = np.bincount(codes_of(RNG.normal(size=100_000))[0])
    assert max(sizes[0], sizes[-1]) < 10
    assert sizes.max() < 1000


def test_a_mostly_zero_column_keeps_its_resolution():
    (codes,) = codes_of(np.append(np.arange(1, 1001), np.zeros(50_000)))
    assert np.bincount(codes[:1000]).max() <= 6
