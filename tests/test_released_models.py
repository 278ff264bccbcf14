"""Models, scores and calibrations that release 6c9f2bb wrote."""

import json

import pytest
from running import ROOT, run

from ps_tools.models.card import all_builtin_cards
from ps_tools.models.legacy_scores import TRAINING_YEARS

RELEASED = ROOT / "tests" / "released"
SCORED = ("log_odds", "p_accept", "p_calibrated", "confidence", "prediction", "base_rate", "model")


def stored(name):
    return [json.loads(line) for line in (RELEASED / name).read_text().splitlines()]


def test_a_users_model_scores_exactly_as_before():
    before = stored("model-scores.jsonl")
    papers = [{name: value for name, value in record.items() if name not in SCORED} for record in before]
    after = run("ps-score", "--model", RELEASED / "model", "--calibrate", given=papers).records
    assert {record["year"] for record in before} == {2021, 2023, 2026, None}
    for old, new in zip(before, after, strict=True):
        if any("means little" in warning for warning in new["warnings"]):
            old.update(p_calibrated=None, confidence=None)
        assert {name: new[name] for name in SCORED} == pytest.approx({name: old[name] for name in SCORED}, abs=1e-9)
        assert "model_fingerprint" not in new
    assert any(record["p_calibrated"] for record in after)


def test_a_calibration_applies_to_the_scores_stored_with_it_and_not_to_new_ones():
    before, calibration = stored("builtin-calibrated.jsonl"), ["--calibration", RELEASED / "calibration.json"]
    again = run("ps-calibrate", *calibration, given=[record | {"p_calibrated": None} for record in before]).records
    assert again == before
    rescored = run("ps-score", given=before).records
    for refused in (
        run("ps-calibrate", *calibration, given=rescored, status=2),
        run("ps-score", "--model", "builtin-abstract", *calibration, given=before, status=2),
    ):
        assert "other weights" in refused.stderr and "--fit" in refused.stderr and not refused.stdout
    assert "several models" in run("ps-calibrate", "--fit", given=before + rescored, status=2).stderr


def test_stored_builtin_scores_keep_their_own_temperature():
    # Without its doubt, under which it would get no chance.
    (record,) = run("ps-calibrate", given=[stored("scored.jsonl")[0] | {"p_calibrated": None, "warnings": []}]).records
    assert record["p_calibrated"] == pytest.approx(stored("scored.jsonl")[0]["p_calibrated"])


def test_the_years_of_weights_without_a_fingerprint_are_those_on_their_cards():
    unmarked = [card for card in all_builtin_cards() if not card.calibration.model_fingerprint]
    assert {card.name: card.trained_on["years"] for card in unmarked} == {
        name: list(years) for name, years in TRAINING_YEARS.items()
    }


def test_a_model_and_built_in_scores_of_release_a3d50df_give_the_same_figures():
    before = stored("a3d50df/model-scores.jsonl")
    papers = [{name: record[name] for name in ("id", "text", "year")} for record in before]
    after = run("ps-score", "--model", RELEASED / "a3d50df" / "model", "--calibrate", given=papers).records
    for name in ("model_fingerprint", "log_odds", "p_calibrated"):
        assert [record[name] for record in after] == pytest.approx([record[name] for record in before], abs=1e-9)
    before = [record for record in stored("a3d50df/builtin-calibrated.jsonl") if not record.get("warnings")]
    again = run("ps-calibrate", given=[record | {"p_calibrated": None} for record in before]).records
    assert {record["model"] for record in before} == {"builtin-text", "builtin-abstract"}
    assert [record["p_calibrated"] for record in again] == pytest.approx([record["p_calibrated"] for record in before])
