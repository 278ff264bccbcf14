"""How often intervals cover the truth, and the error of the Laplace σ, all simulated; and the fit to real orderings."""

import math
from collections import defaultdict

import numpy as np
from harness import data_folder, read_jsonl, report
from scipy.stats import zscore
from simulated_tournaments import fuse, newcomer_standings, play

from ps_tools.ranking.core.laplace import fit_posterior
from ps_tools.ranking.core.newcomer import Field
from ps_tools.ranking.core.plackett_luce import Orderings, find_mode
from ps_tools.ranking.core.posterior import percentiles
from ps_tools.ranking.core.sampling import sample_posterior
from ps_tools.ranking.core.uncertainty import groups_of, sigmas
from ps_tools.ranking.fitting import automatic_prior
from ps_tools.ranking.ratings import fit_ratings

SIZE, REPEATS, NEWCOMERS = 300, 20, 30


def inside(values, intervals):
    low, high = np.transpose(intervals)
    return list((low - 0.01 <= values) & (values <= high + 0.01))


def coverage(random) -> None:
    for sd in (0.5, 1, 2, 6, 12):
        for rounds in (4, 10):
            covered, doubted = defaultdict(list), 0
            for _ in range(REPEATS):
                truth = random.normal(0, sd, SIZE)
                rankings = play(truth, rounds, random)[-1]
                fit = sample_posterior(Orderings(SIZE, rankings))
                laplace = fit_posterior(Orderings(SIZE, rankings), automatic_prior(rankings))
                doubted += bool(fit.doubts)
                covered["θ"] += list(abs(fit.theta - truth + truth.mean()) < 1.96 * fit.sigma)
                covered["percentile"] += inside(percentiles(truth, truth), fit.percentile_intervals)
                covered["θ by laplace"] += list(abs(laplace.theta - truth + truth.mean()) < 1.96 * laplace.sigma)
                field, values = (
                    Field(fit.theta, fit.sigma, fit.spread, fit.scale_sigma),
                    random.normal(0, sd, NEWCOMERS),
                )
                theta, sigma, ends = zip(
                    *(newcomer_standings(value, truth, field, random)[-1] for value in values), strict=True
                )
                covered["newcomers' θ"] += list(abs(theta - values + truth.mean()) < 1.96 * np.array(sigma))
                covered["newcomers' percentile"] += inside(percentiles(values, truth), ends)
            for name, values in covered.items():
                target = {} if "laplace" in name else {"least": 0.92 if "new" in name else 0.93, "most": 0.97}
                note = f"{doubted} of {REPEATS} in doubt" if name == "θ" else ""
                report(f"coverage, spread {sd}, {rounds} rounds, {name}", np.mean(values), note=note, **target)


def against_quality(random) -> None:
    """Judges whose own views correlate with the truth at 0.9, alone; and at 0.82, two of them fused."""

    def view(truth, correlation):
        return correlation * truth + random.normal(0, 6 * math.sqrt(1 - correlation**2), SIZE)

    covered = defaultdict(list)
    for _ in range(8):
        truth = random.normal(0, 6, SIZE)
        for rounds in (4, 10):
            fit = sample_posterior(Orderings(SIZE, play(view(truth, 0.9), rounds, random)[-1]))
            covered[f"a biased judge, {rounds} rounds"] += list(
                abs(fit.theta - truth + truth.mean()) < 1.96 * fit.sigma
            )
        fits = [sample_posterior(Orderings(SIZE, play(view(truth, 0.82), 4, random)[-1])) for _ in range(2)]
        theta, sigma = fuse(fits, [range(SIZE)] * 2)
        covered["two judges fused"] += list(abs(theta - zscore(truth)) < 1.96 * sigma)
    for name, values in covered.items():
        report(f"coverage of true quality, {name}", np.mean(values))


def sigma_error(random) -> None:
    size = 4800
    cases = {
        "random, prior sd 1": (play(random.normal(size=size), 10, random)[-1], 1, 0.02),
        "random, prior sd 6": (play(random.normal(0, 6, size), 4, random)[-1], 6, 0.05),
        "swiss, prior sd 2": (play(random.normal(0, 2, size), 8, random, "swiss")[-1], 2, 0.05),
        "cut:30, prior sd 2": (play(random.normal(0, 2, size), 21, random, "cut:30")[-1], 2, 0.05),
    }
    clusters = [
        [start + item for item in ranking]
        for start in range(0, size, 60)
        for ranking in play(random.normal(size=60), 10, random)[-1]
    ]
    cases["a chain of clusters, prior sd 2"] = (
        clusters + [[start - 1, start] for start in range(60, size, 60)],
        2,
        0.05,
    )
    for name, (rankings, prior_sd, aim) in cases.items():
        orderings = Orderings(size, rankings)
        mode, groups = find_mode(orderings, prior_sd), groups_of(orderings)
        errors = abs(sigmas(mode, size, groups, 42) / sigmas(mode, size, groups, 42, exact_up_to=size) - 1)
        report(f"worst error of σ, {name}", errors.max(), most=aim, note=f"median {np.median(errors):.4f}")


def real_orderings(path) -> None:
    records = read_jsonl(path)
    own = [record for record in records if record["judge"] == "a"]
    report("real orderings, spread", fit_ratings(own)[0]["prior_sd"])
    ratings = fit_ratings(own, method="laplace")
    number = {rating["id"]: index for index, rating in enumerate(ratings)}
    held_out = [[number[name] for name in record["ranking"]] for record in records if record["judge"] == "b"]
    loss = Orderings(len(number), held_out).loss(np.array([rating["theta"] for rating in ratings])) / len(held_out)
    report(
        "real orderings, NLL of judge b's batches by laplace", loss, most=2.3, note=f"prior sd {ratings[0]['prior_sd']}"
    )


if __name__ == "__main__":
    real_orderings(data_folder() / "rankings" / "iclr2026-orderings.jsonl")
    for part in (coverage, against_quality, sigma_error):
        part(np.random.default_rng(42))
