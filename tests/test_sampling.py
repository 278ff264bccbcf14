"""The sampled posterior and the newcomers' grid, against answers that are worked out another way."""

import choix
import numpy as np
import pytest
import simulated
from running import run
from scipy.special import logsumexp, softmax

import ps_tools as ps
from ps_tools.ranking.core import sampling
from ps_tools.ranking.core.likelihood import Likelihood
from ps_tools.ranking.core.newcomer import NEWCOMER, Encounter, Field
from ps_tools.ranking.core.plackett_luce import Orderings


@pytest.mark.parametrize(("count", "reach"), [(12, 3), (600, 3), (600, 100), (40, 3000)])
@pytest.mark.parametrize("with_positions", [False, True])
def test_the_fast_likelihood_equals_the_plain_one(count, reach, with_positions):
    rng = np.random.default_rng(count)
    rankings = [rng.choice(20, rng.integers(2, 7), replace=False).tolist() for _ in range(count)]
    positions = [rng.permutation(len(ranking)).tolist() for ranking in rankings] if with_positions else None
    plain = Orderings(20, rankings, positions)
    theta = np.append(rng.uniform(-reach, reach, 20), rng.normal(size=plain.parameters - 20)).astype(np.float32)
    loss, gradient, weights = plain.derivatives(theta.astype(float))
    fast = Likelihood(plain)
    assert fast.loss(theta) == pytest.approx(loss, rel=1e-4)
    assert fast.gradient(theta) == pytest.approx(gradient, abs=2e-2)
    diagonal = plain.hessian(weights, np.zeros(len(theta))).diagonal()
    assert fast.information(theta) == pytest.approx(diagonal, abs=2e-2)


def log_likelihood(theta, ranking):
    return sum(theta[:, item] - logsumexp(theta[:, ranking[at:]], axis=1) for at, item in enumerate(ranking))


@pytest.mark.parametrize("prior_sd", [1.5, None])
@pytest.mark.heavy
def test_the_sampler_agrees_with_weighted_draws_from_the_prior(monkeypatch, prior_sd):
    rankings = [[0, 1, 2, 3], [1, 0, 3], [0, 2, 3], [2, 1], [0, 3], [3, 2]]
    rng = np.random.default_rng(0)
    spread = prior_sd or 2 * np.exp(rng.normal(size=(200_000, 1)))
    theta = spread * rng.normal(size=(200_000, 4))
    weights = softmax(sum(log_likelihood(theta, ranking) for ranking in rankings))
    theta -= theta.mean(axis=1, keepdims=True)
    mean = weights @ theta
    monkeypatch.setattr(sampling, "DRAWS", 3000)
    fitted = sampling.sample_posterior(Orderings(4, rankings), prior_sd)
    assert fitted.theta == pytest.approx(mean, abs=0.08)
    assert fitted.sigma == pytest.approx(np.sqrt(weights @ (theta - mean) ** 2), rel=0.12)


@pytest.mark.parametrize("spread", [1, 12])
def test_intervals_cover_the_truth_at_any_spread(spread):
    covered, placed = [], []
    for seed in range(3):
        truth, records = simulated.orderings(240, 4, spread, seed)
        values = np.array(list(truth.values()))
        for rating in ps.fit_ratings(records):
            own = truth[rating["id"]]
            covered.append(abs(rating["theta"] - own + values.mean()) < 1.96 * rating["sigma"])
            low, high = rating["percentile_ci"]
            placed.append(low - 0.01 <= 100 * (np.sum(values < own) + 0.5) / 240 <= high + 0.01)
    assert 0.9 < np.mean(covered) < 0.99 and 0.92 < np.mean(placed) < 0.98


def test_the_seed_decides_the_output_and_the_summary_gives_the_width():
    records = simulated.orderings(60, 3, 4)[1]
    first = run("ps-pl-fit", given=records)
    assert first.stdout == run("ps-pl-fit", given=records, env={"PYTHONHASHSEED": "1", "OMP_NUM_THREADS": "2"}).stdout
    assert first.stdout != run("ps-pl-fit", "--seed", 1, given=records).stdout
    width = np.median([high - low for low, high in (rating["percentile_ci"] for rating in first.records)])
    assert f"spans {width:.0f} percentile points" in first.stderr


def test_a_judge_that_echoes_the_order_shown_is_reported():
    echoes = [record | {"ranking": record["shown"]} for record in simulated.orderings(60, 4)[1]]
    assert "mostly follows the order shown" in str(ps.fit_ratings(echoes)[0]["warnings"])
    assert "warnings" not in ps.fit_ratings(simulated.orderings(60, 4, 3)[1])[0]


def test_a_sampler_that_does_not_move_says_so(monkeypatch):
    monkeypatch.setattr(sampling.Sampler, "_move", lambda self, leniency=0: np.inf)
    (warning,) = ps.fit_ratings(simulated.orderings(12, 3)[1])[0]["warnings"]
    assert "in doubt" in warning and "diverged" in warning and "0% of its moves" in warning


def test_effective_sizes_match_those_of_a_known_process():
    noise = np.random.default_rng(0).normal(size=(4000, 50))
    for step in range(1, len(noise)):
        noise[step] += 0.6 * noise[step - 1]
    assert np.median(sampling.effective_sizes(noise)) == pytest.approx(4000 * 0.4 / 1.6, rel=0.1)


def test_a_newcomers_grid_equals_a_fine_sum_over_choixs_likelihood():
    theta = np.linspace(-8, 8, 9)
    rankings = [[8, 6, NEWCOMER, 5, 3], [NEWCOMER, 7, 4], [6, 5, NEWCOMER, 0]]
    grid = np.linspace(-30, 30, 1201)
    likelihoods = [choix.log_likelihood_rankings(rankings, np.append(theta, value)) for value in grid]
    weights = softmax(np.array(likelihoods) - grid**2 / 72)
    mean = weights @ grid
    found = Field(theta, np.zeros(9), 6.0).standing([Encounter(ranking) for ranking in rankings])
    assert found[:2] == pytest.approx((mean, np.sqrt(weights @ (grid - mean) ** 2)), rel=0.01)
