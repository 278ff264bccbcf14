import json
import random

import choix
import numpy as np
import pytest
import simulated
from running import run
from scipy.optimize import approx_fprime, minimize_scalar
from scipy.stats import spearmanr

from ps_tools.errors import PsError
from ps_tools.ranking.core.plackett_luce import Orderings, find_mode
from ps_tools.ranking.core.prior import estimate_prior_sd, log_determinant
from ps_tools.ranking.core.schedules import Schedule, random_round
from ps_tools.ranking.core.uncertainty import groups_of, sigmas
from ps_tools.ranking.ratings import fit_ratings
from ps_tools.records.reading import Reader


def fit(records, prior_sd=None, **options):
    return {rating["id"]: rating for rating in fit_ratings(records, prior_sd, method="laplace", **options)}


def mixed_rankings(size, count, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.choice(size, rng.integers(2, 8), replace=False).tolist() for _ in range(count)]


def tournament(size, rounds, sd, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, sd, size)
    batches = [batch for number in range(rounds) for batch in random_round(size, number, seed)]
    return [simulated.sample_ranking(truth[batch], batch, rng) for batch in batches]


@pytest.mark.parametrize(("size", "sd"), [(20, 1.0), (20, 3.0), (310, 1.0)])
@pytest.mark.heavy
def test_theta_equals_choix(size, sd):
    rankings = mixed_rankings(size, 2 * size)
    expected = choix.opt_rankings(size, rankings, alpha=1 / (2 * sd**2), tol=1e-9)
    assert find_mode(Orderings(size, rankings), sd).parameters == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("with_positions", [False, True])
def test_derivatives_equal_finite_differences(with_positions):
    rankings, rng = mixed_rankings(9, 12), np.random.default_rng(0)
    orderings = Orderings(9, rankings, [rng.permutation(len(r)).tolist() for r in rankings] if with_positions else None)
    theta = rng.normal(size=orderings.parameters)
    _, gradient, weights = orderings.derivatives(theta)
    assert gradient == pytest.approx(approx_fprime(theta, orderings.loss), abs=1e-5)
    expected = approx_fprime(theta, lambda at: orderings.derivatives(at)[1])
    assert orderings.hessian(weights, np.zeros(len(theta))).toarray() == pytest.approx(expected, abs=1e-5)


def test_sigma_is_that_of_theta_minus_the_mean():
    orderings = Orderings(10, mixed_rankings(10, 15))
    mode = find_mode(orderings, 2.0)
    centre = np.eye(10) - 0.1
    expected = np.sqrt(np.diag(centre @ np.linalg.inv(mode.hessian.toarray()) @ centre))
    assert sigmas(mode, 10, groups_of(orderings), 0) == pytest.approx(expected)


@pytest.mark.parametrize(("shape", "limit"), [("random", 0.02), ("wide", 0.05), ("bridged", 0.05), ("islands", 0.02)])
def test_estimated_sigma_is_close_to_the_exact_one(shape, limit):
    rankings = tournament(900, 4 if shape == "wide" else 10, 6 if shape == "wide" else 1)
    for start in range(900, 1200, 12):
        rankings += [[start + item for item in ranking] for ranking in tournament(12, 10, 1, start)]
        rankings += {"bridged": [[start, start - 900]], "islands": []}.get(
            shape, [[start + n, 3 * (start + n - 900)] for n in range(12)]
        )
    size = 900 if shape == "random" else 1200
    orderings = Orderings(size, [ranking for ranking in rankings if max(ranking) < size])
    mode, groups = find_mode(orderings, 6.0 if shape == "wide" else 1.0), groups_of(orderings)
    assert sigmas(mode, size, groups, 0, exact_up_to=500) == pytest.approx(sigmas(mode, size, groups, 0), rel=limit)


def test_the_quick_search_for_the_prior_equals_a_thorough_one():
    for sd in (0.7, 2, 5):
        orderings = Orderings(240, tournament(240, 4, sd))

        def cost(log_sd, orderings=orderings):
            mode = find_mode(orderings, np.exp(log_sd))
            evidence = mode.objective + 240 * log_sd + np.linalg.slogdet(mode.hessian.toarray())[1] / 2
            return evidence + (log_sd - np.log(2)) ** 2 / 2

        best = minimize_scalar(cost, bounds=np.log([0.5, 10]), options={"xatol": 1e-3})
        assert estimate_prior_sd(orderings, 0) == pytest.approx(np.exp(best.x), rel=0.04)
        hessian = find_mode(orderings, sd).hessian
        assert log_determinant(hessian, 0, exact_up_to=0) == pytest.approx(log_determinant(hessian, 0), abs=3)


@pytest.mark.parametrize("sd", [0.5, 1, 2])
def test_intervals_cover_the_truth(sd):
    covered = []
    for seed in range(3):
        truth, records = simulated.orderings(300, 4, sd, seed)
        mean = np.mean(list(truth.values()))
        covered += [abs(r["theta"] - truth[name] + mean) < 1.96 * r["sigma"] for name, r in fit(records).items()]
    assert 0.9 <= np.mean(covered) < 0.99


def test_the_order_of_the_input_changes_nothing_and_judges_are_fitted_apart():
    first, second = simulated.orderings(60, 3)[1], simulated.orderings(60, 3, seed=1, judge="k")[1]
    together = list(fit_ratings(random.Random(0).sample(first + second, 60)))
    assert together == [*fit_ratings(first), *fit_ratings(second)]
    assert [rating["percentile"] for rating in together[:60]] == pytest.approx(100 * (np.arange(60)[::-1] + 0.5) / 60)
    assert all(
        r["percentile_ci"][0] <= r["percentile"] <= r["percentile_ci"][1] and r["batches"] == 3 for r in together
    )


def test_position_effects_find_the_bias_and_restore_the_order():
    truth, records = simulated.orderings(300, 8, first_place_bias=2)
    plain, corrected = fit(records), fit(records, position_effects=True)
    effects = corrected["p0"]["position_effects"]
    assert effects[0] - np.mean(effects[1:]) == pytest.approx(2, abs=0.3)
    before, after = (
        spearmanr(list(truth.values()), [r[name]["theta"] for name in truth])[0] for r in (plain, corrected)
    )
    assert after > before


def test_hard_shapes_converge():
    chain = [{"ranking": [index, index + 1]} for index in range(600)] * 20
    ratings = fit(chain, 1000.0)
    assert list(ratings) == [str(index) for index in range(601)]
    assert ratings["0"]["theta"] - ratings["600"]["theta"] > 1500
    assert all(np.isfinite(rating["sigma"]) for rating in ratings.values())


def test_thin_and_disconnected_data_are_fitted_and_reported():
    result = run("ps-pl-fit", "--method", "laplace", given=[{"ranking": ["a", "b", "c"]}, {"ranking": [1, 2]}])
    assert "fixed at 2" in result.stderr and "2 disconnected groups" in result.stderr
    assert {rating["id"]: rating["group"] for rating in result.records} == {"a": 1, "b": 1, "c": 1, "1": 2, "2": 2}


def test_only_random_rounds_set_the_prior():
    records = simulated.orderings(120, 3, 3)[1]
    swiss = [record | {"schedule": "swiss"} for record in simulated.orderings(120, 5, 0.1, seed=1)[1]]
    assert fit(records + swiss)["p0"]["prior_sd"] == fit(records)["p0"]["prior_sd"]


def test_a_batch_counts_once_and_orderings_without_one_all_count():
    batch = {"ranking": ["a", "b"], "tournament": "t", "batch": "0-00"}
    assert fit([batch, batch], 1.0)["a"]["batches"] == 1
    assert (
        fit([batch, batch | {"tournament": "u"}, {"ranking": ["a", "b"]}, {"ranking": ["a", "b"]}], 1.0)["a"]["batches"]
        == 4
    )


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"ranking": ["a", "b", "a"]}, "duplicate id 'a'"),
        ({"ranking": [1, "1"]}, "duplicate id"),
        ({"ranking": ["a"]}, "at least two"),
        ({"ranking": ["a", ["b", "c"]]}, "tie"),
        ({"ranking": ["a", None]}, "not an id"),
        ({"id": "a"}, "must be a list"),
        ({"ranking": ["b", "a"], "batch": 1}, "differs"),
        ({"ranking": ["b", "a"], "prompt": "other"}, "another prompt"),
    ],
)
def test_bad_orderings_are_named_by_line(tmp_path, second, cause):
    (tmp_path / "in.jsonl").write_text(
        json.dumps({"ranking": ["a", "b"], "batch": 1, "prompt": "p"}) + "\n" + json.dumps(second)
    )
    with pytest.raises(PsError, match=f"in.jsonl:2.*{cause}"):
        fit_ratings(tmp_path / "in.jsonl")


def test_schedules_are_balanced_connected_and_shuffled():
    for size in [*range(2, 40), 101]:
        rounds = [random_round(size, number, seed=size) for number in range(2)]
        for batches in rounds:
            lengths = [len(batch) for batch in batches]
            assert sorted(item for batch in batches for item in batch) == list(range(size))
            assert max(2, max(lengths) - 1) <= min(lengths) <= max(lengths) <= 6
        assert not groups_of(Orderings(size, rounds[0] + rounds[1])).any()
    theta = np.linspace(-3, 3, 120)
    swiss = Schedule.parse("swiss").adaptive_round(theta, np.full(120, 0.01), 3, 0)
    assert all(max(batch) - min(batch) < 8 for batch in swiss) and any(batch != sorted(batch) for batch in swiss)
    near = [item for batch in Schedule.parse("cut:30").adaptive_round(theta, np.ones(120), 3, 0) for item in batch]
    assert sorted(near) == list(range(30, 42))


def test_nascar_matches_the_published_values(real_data):
    ratings = fit(Reader().read([real_data / "rankings" / "nascar2002-83.jsonl"]), 1000.0)
    published = {"PJ Jones": 4.15, "Scott Pruett": 3.62, "Mark Martin": 2.08, "Dave Marcis": 0.03, "Joe Varde": -0.15}
    found = {name: ratings[name]["theta"] - ratings["Austin Cameron"]["theta"] for name in published}
    assert found == pytest.approx(published, abs=0.005)
