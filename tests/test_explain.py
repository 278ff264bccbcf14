import json

import numpy as np
import pytest
import simulated
import torch
from PIL import Image
from running import FULL_EXAMPLE, run
from tiny_models import Plain, load_scorer, planted

import ps_tools as ps
from ps_tools.models.explaining import explain_records
from ps_tools.models.scorer import Paper
from ps_tools.models.scoring import score_records
from ps_tools.papers.marks import mark_clean
from ps_tools.papers.structure.sections import sections_of
from ps_tools.training.linear import LinearTraining, train_linear

SECTIONS = [
    "## Abstract\n\nwe study replay\n\n",
    "## 1 Method\n\nsparse dense models\n\n",
    "## 2 Theory\n\nlong tasks\n\n",
    "## 3 Results\n\nshow gains\n",
]


def explained(model, record, **options):
    (result,) = explain_records([record], load_scorer(model, **options), jobs=1)
    return result


def log_odds(model, record, **options):
    return next(score_records([record], load_scorer(model, **options), jobs=1))["log_odds"]


def test_headings_fall_into_the_five_families():
    names = [
        "Abstract",
        "1 INTRODUCTION",
        "2 Related Work",
        "3 PatientNet",
        "4 Main Results",
        "5 Results and Discussion",
        "6 Analysis",
        "7 Conclusion",
        "Outlook for X",
    ]
    found = sections_of("# Title\n\n" + "".join(f"## {name}\n\n### Setup\n\nText.\n\n" for name in names))
    assert [section.family[0] for section in found] == list("IIBMMEEDD")


def test_a_limitation_of_other_work_does_not_close_the_paper():
    names = ["1 Introduction", "2 Limitations of Attention", "3 OrchardNet", "4 Experiments", "5 Limitations"]
    found = sections_of("# Title\n\n" + "".join(f"## {name}\n\nText.\n\n" for name in names))
    assert [section.family[0] for section in found] == list("IMMED")


@pytest.mark.parametrize("view", ["text", "abstract"])
def test_a_linear_models_contributions_add_up_and_sections_are_really_left_out(view):
    paper = ps.render(FULL_EXAMPLE)[0]
    record = paper if view == "text" else {name: paper[name] for name in ("title", "abstract")}
    result = explained("builtin", record)
    why = result["explanation"]
    listed = sum(each["contribution"] for each in why["features"] + why["words"])
    assert why["baseline"] + why["drift"] + why["other_words"] + listed == pytest.approx(
        log_odds("builtin", record), abs=1e-9
    )
    assert "not advice" in why["caveat"] and why["venue"] == "ICLR"
    last = why["parts"][-1]
    assert last["contribution"] == -last["change"]
    shorter = (
        record[view].rpartition(f"## {last['name']}")[0] if view == "text" else record[view].rpartition(". ")[0] + "."
    )
    assert last["change"] == pytest.approx(log_odds("builtin", record | {view: shorter}) - result["log_odds"], abs=1e-9)


def test_standing_is_among_the_training_papers(tmp_path):
    corpus = simulated.corpus(60)
    train_linear(corpus, tmp_path / "model", LinearTraining(jobs=1))
    why = explained(tmp_path / "model", corpus[0] | {"text": "".join(each["text"] for each in corpus[:4])})[
        "explanation"
    ]
    features = {feature["name"]: feature for feature in why["features"]}
    assert features["length"]["percentile"] == 100 and features["length"]["standing"].startswith("higher than in 99%")
    word = next(word for word in why["words"] if word["name"] in ("ablation", "heuristic"))
    assert word["share_of_papers"] == pytest.approx(
        np.mean([word["name"] in paper["text"] for paper in corpus]), abs=1e-4
    )


def last_attention(plain, inputs):
    plain.model.set_attn_implementation("eager")
    with torch.no_grad():
        return plain.model(**inputs, output_attentions=True).attentions[-1][0, :, -1].mean(0)


def test_attention_by_section_equals_transformers_own(text_model):
    head, plain = "# Replay\n\n", Plain(text_model)
    why = explained(text_model, mark_clean({"text": head + "".join(SECTIONS)}, ["text"]))["explanation"]
    inputs = plain.inputs(head + "".join(SECTIONS))
    tokens = plain.tokenizer.convert_ids_to_tokens(inputs["input_ids"][0])
    starts = [at for at, token in enumerate(tokens) if tokens[at : at + 2] == ["#", "#"]] + [
        len(tokens) - tokens[::-1].index("<|im_end|>") - 1
    ]
    weights = last_attention(plain, inputs)
    sums = np.array([weights[start:end].sum() for start, end in zip(starts, starts[1:], strict=False)])  # noqa: RUF007
    assert [part["attention"] for part in why["parts"]] == pytest.approx(sums / sums.sum(), abs=1e-4)
    assert why["attention_on_paper"] == pytest.approx(sums.sum(), abs=1e-4)
    method = next(family for family in why["families"] if family["name"] == "Methodology")
    expected = plain.log_odds(head + SECTIONS[0] + SECTIONS[3]) - plain.log_odds(head + "".join(SECTIONS))
    assert method["change"] == pytest.approx(expected, abs=1e-4)


def test_pages_and_the_panels_pages_are_left_out_in_turn(vision_model, tmp_path):
    records, plain = planted(3, tmp_path), Plain(vision_model)
    pages = [record["pages"][0] for record in records]
    paper = Paper.shown(record := mark_clean(records[0] | {"pages": pages}, ["pages"]))
    summary = f"# {paper.title}\n\n## Abstract\n{paper.abstract}\n\n"
    why, inputs = explained(vision_model, record)["explanation"], plain.inputs(summary, pages)
    assert why["parts"][1]["change"] == pytest.approx(
        plain.log_odds(summary, pages[::2]) - plain.log_odds(summary, pages), abs=1e-4
    )
    on_pages = last_attention(plain, inputs)[inputs["mm_token_type_ids"][0] == 1].view(3, -1).sum(1)
    assert [part["attention"] for part in why["parts"]] == pytest.approx((on_pages / on_pages.sum()).tolist(), abs=1e-4)
    assert explained(vision_model, records[0])["explanation"]["parts"][0]["change"] is None

    panels = {name: Image.new("RGB", (280, 112), "white") for name in ("both", "second")}
    panels["both"].paste("black", (5, 5, 50, 50))
    for name, panel in panels.items():
        panel.paste("navy", (60, 60, 100, 100))
        panel.save(tmp_path / f"{name}.png")
    both, second = (mark_clean(record | {"panel": str(tmp_path / f"{name}.png")}, ["text", "panel"]) for name in panels)
    result = explained(vision_model, both, view="panel")
    assert [part["name"] for part in result["explanation"]["parts"]] == ["Page 1", "Page 7"]
    assert result["explanation"]["parts"][0]["change"] == pytest.approx(
        log_odds(vision_model, second, view="panel") - result["log_odds"], abs=1e-6
    )


def test_an_earlier_base_rate_stays_and_a_new_score_clears_the_explanation():
    (record,) = run("ps-explain", given=run("ps-score", FULL_EXAMPLE, "--base-rate", "0.2").stdout).records
    assert record["base_rate"] == 0.2 and "_earlier" not in record and "warnings" not in record
    assert "explanation" not in next(score_records([record], load_scorer()))


def test_a_users_own_calibration_is_applied_or_missed_aloud(tmp_path):
    (tmp_path / "c.json").write_text(
        json.dumps(load_scorer("builtin-text").card.identity | {"temperature": 9, "base_rate": 0.2, "n": 50})
    )
    scored = run("ps-score", FULL_EXAMPLE, "--calibration", tmp_path / "c.json").records
    (kept,) = run("ps-explain", "--calibration", tmp_path / "c.json", given=scored).records
    assert kept["p_calibrated"] == scored[0]["p_calibrated"] and "warnings" not in kept
    assert "give --calibration" in run("ps-explain", given=scored).stderr
