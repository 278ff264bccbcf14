import json

import numpy as np
import pytest
from running import EXAMPLE, run
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from simulated import scored
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from ps_tools.errors import PsError
from ps_tools.models.calibration import Calibration, calibrate_records, fit_calibration


def arrays(records):
    return np.array([r["log_odds"] for r in records]), np.array([r["decision"] == "accept" for r in records])


@pytest.mark.parametrize(("temperature", "rate"), [(0.4, 0.5), (1, 0.2), (3, 0.31)])
def test_temperature_minimizes_the_loss_and_finds_the_truth(temperature, rate):
    records = scored(4000, temperature=temperature, rate=rate)
    x, y = arrays(records)
    best = minimize_scalar(lambda t: log_loss(y, expit(x / t + logit(y.mean()))), bounds=(0.1, 10))
    fitted = fit_calibration(records)
    assert fitted["temperature"] == pytest.approx(best.x, rel=1e-3)
    assert fitted["temperature"] == pytest.approx(temperature, rel=0.12)
    assert (fitted["model"], fitted["n"], fitted["base_rate"]) == ("m", 4000, y.mean())


def test_platt_equals_logistic_regression():
    records = [record | {"log_odds": 50 * record["log_odds"] + 900} for record in scored()]
    x, y = arrays(records)
    peer = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit(x[:, None], y)
    applied = calibrate_records(records, [Calibration.from_record(fit_calibration(records, "platt"))])
    assert [record["p_calibrated"] for record in applied] == pytest.approx(
        peer.predict_proba(x[:, None])[:, 1], abs=1e-6
    )


@pytest.mark.parametrize("method", ["temperature", "platt"])
@pytest.mark.parametrize(("sign", "warning"), [(1, "separate"), (-1, "does not mean"), (0, "does not mean")])
def test_degenerate_scores_stay_finite_and_warn(method, sign, warning):
    records = [record | {"log_odds": sign * (1 if record["decision"] == "accept" else -1)} for record in scored(80)]
    fitted = fit_calibration(records, method)
    assert json.dumps(fitted, allow_nan=False)
    assert (sign == 0 and method == "temperature") or warning in fitted["warnings"][0]


def test_extreme_scores_do_not_overflow():
    results = calibrate_records([{"log_odds": x} for x in (-1e300, 1e300)], [Calibration(None, 0.3, 0)])
    assert [record["p_calibrated"] for record in results] == [0, 1]


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([record | {"decision": "REJECT"} for record in scored()], "one class only"),
        (scored(12), "too few"),
        (scored() + scored(model="other"), "several models"),
        ([record | {"log_odds": "high"} for record in scored()], "not a number"),
    ],
    ids=["one class", "few", "mixed", "text"],
)
def test_fits_that_make_no_sense_are_refused(records, cause):
    with pytest.raises(PsError, match=cause):
        fit_calibration(records)


def test_a_fitted_file_applies_to_its_own_model_only(tmp_path):
    path = tmp_path / "calibration.json"
    result = run("ps-calibrate", "--fit", "-o", path, given=[*scored(), {"decision": "Withdrawn", "log_odds": 0}])
    assert "1 with the decision 'withdrawn'" in result.stderr
    fitted = json.loads(path.read_text())
    given = [{"model": "m", "log_odds": 0}, {"id": "unscored"}]
    first, second = run("ps-calibrate", "--calibration", path, given=given, status=1).records
    assert first["p_calibrated"] == pytest.approx(fitted["base_rate"])
    assert second["error"]["code"] == "no_score"
    (record,) = run("ps-calibrate", "--calibration", path, "--base-rate", "20%", given=given[:1]).records
    assert record["p_calibrated"] == pytest.approx(0.2)
    for refused in (
        run("ps-calibrate", "--calibration", path, given=scored(3, model="other"), status=2),
        run("ps-score", EXAMPLE, "--calibration", path, status=2),
    ):
        assert "fitted for m" in refused.stderr and not refused.stdout


@pytest.mark.parametrize("rate", ["0", "1", "31", "nan"])
def test_impossible_base_rates_are_refused(rate):
    assert "--base-rate" in run("ps-calibrate", "--base-rate", rate, status=2).stderr
