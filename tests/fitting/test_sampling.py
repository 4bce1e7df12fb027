"""Class-width sets, candidate lists and bags."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import naive
from gpuforest.fitting.candidates import draw_candidates
from gpuforest.fitting.widths import draw_widths
from gpuforest.model.scale import fixed_point, latent_scale, naive_scale
from gpuforest_kernels.records import FACTOR_ONE, MAX_SCORE, MEAN_BITS
from problems import Problem

NONE = np.empty(0, int)


def rankings(widths):
    return widths.argsort(axis=1).argsort(axis=1)


def test_few_classes_use_every_ranking_equally():
    widths = draw_widths(np.random.default_rng(0), 100, 4, 500, always_permute=False)
    counts = Counter(map(tuple, rankings(widths)))
    assert len(counts) == 24
    assert set(counts.values()) == {4, 5}


def test_many_classes_take_the_farthest_of_some_random_rankings():
    rng = np.random.default_rng(0)
    found = rankings(draw_widths(rng, 400, 8, 30, always_permute=False))
    farthest = [max(((rng.permutation(8) - np.arange(8)) ** 2).sum() for _ in range(30)) for _ in range(400)]
    assert (np.diff(found, axis=0) ** 2).sum(axis=1).mean() == pytest.approx(np.mean(farthest), rel=0.02)
    assert len(set(map(tuple, found))) > 380


def test_always_permute_reverses_the_ranking_of_few_classes():
    found = rankings(draw_widths(np.random.default_rng(0), 50, 3, 500, always_permute=True))
    np.testing.assert_array_equal(found[1:], 2 - found[:-1])


@given(st.integers(2, 100), st.integers(0, 99))
def test_scores_lie_between_their_borders_and_fit_the_kernels(n_classes, seed):
    widths = draw_widths(np.random.default_rng(seed), 4, n_classes, 3, False)
    np.testing.assert_allclose(widths.sum(axis=1), 1)
    scores, borders = latent_scale(widths)
    assert (scores[:, :-1] < borders).all()
    assert (borders < scores[:, 1:]).all()
    assert MAX_SCORE // 2 <= np.abs(fixed_point(scores, borders).scores).max() <= MAX_SCORE


def test_scores_and_borders_are_normal_quantiles():
    scores, borders = latent_scale(np.array([0.2, 0.5, 0.3]))
    np.testing.assert_allclose(scores, norm.ppf([0.1, 0.45, 0.85]))
    np.testing.assert_allclose(borders, norm.ppf([0.2, 0.7]))


def test_naive_borders_are_exactly_halfway():
    (scores,), (borders,) = fixed_point(*naive_scale(6))
    np.testing.assert_array_equal(2 * borders, (scores[1:] + scores[:-1]) << MEAN_BITS)


@given(st.lists(st.sampled_from([0, 1e-200, 1e-9, 0.3, 1, 1e9]), min_size=2, max_size=40), st.integers(1, 12))
def test_candidates_are_distinct_and_have_weight(weights, n_drawn):
    weights = np.array([0, 1, *weights])
    lists = draw_candidates(np.random.default_rng(0), weights, n_drawn, np.array([0]))
    assert lists.shape[1] == min(n_drawn, np.count_nonzero(weights)) + 1
    assert (np.diff(np.sort(lists, axis=1)) > 0).all()
    assert (lists == 0).any(axis=1).all()
    assert (weights[lists[lists != 0]] > 0).all()


def test_candidates_come_in_proportion_to_their_weights():
    lists = draw_candidates(np.random.default_rng(0), np.array([1000, 1, 1, 2, 2, 4.0]), 3, NONE)
    np.testing.assert_allclose(np.bincount(lists.ravel()) / len(lists), [1, 0.2, 0.2, 0.4, 0.4, 0.8], atol=0.03)


def test_equal_weights_favour_no_feature_place_or_pair():
    lists = draw_candidates(np.random.default_rng(0), np.ones(10), 3, NONE)
    np.testing.assert_allclose(np.bincount(lists[:, 0]) / len(lists), 0.1, atol=0.025)
    present = (lists[:, :, None] == np.arange(10)).any(axis=1).astype(float)
    np.testing.assert_allclose((present.T @ present / len(lists))[np.triu_indices(10, 1)], 1 / 15, atol=0.02)


def test_every_feature_of_a_wide_table_is_a_candidate_equally_often():
    counts = np.bincount(draw_candidates(np.random.default_rng(0), np.ones(160_000), 400, NONE).ravel())
    assert counts.min() >= 4
    assert counts.max() - counts.min() <= 1


@pytest.mark.parametrize("grouped", [False, True])
def test_rows_are_drawn_in_proportion_to_their_weights(grouped):
    problem = Problem(n_rows=12, weighted=True, grouped=grouped).load()
    assert problem.recipe.bagging.factors.max() > FACTOR_ONE or grouped
    drawn = np.concatenate([naive.draw_bag(problem.recipe.bagging, tree)[0] for tree in range(1500)])
    weights = problem.data.rows.weights
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), weights / weights.sum(), atol=0.012)
