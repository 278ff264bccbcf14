"""Input transforms and other prompts: what the model is shown, in training and again in scoring."""

import pytest
import simulated
from tiny_models import FineTuning, Plain, fine_tune, in_split, load_scorer, planted

import ps_tools as ps
from ps_tools.papers.marks import mark_clean

TEXT = "# Replay\n\n## Abstract\n\nShort.\n\n## 1 First\n\nSee Figure 1 and Figure 2, and Figure 1.\n\n## 2 Second\n\nLast.\n\n"


def paper(text=TEXT, **fields):
    return mark_clean({"id": "p", "text": text} | fields, ["text"])


def shown(model, record, **options):
    scorer = load_scorer(model, **options)
    ids = scorer.encoder.encode(scorer.shown(record)).ids
    return Plain(model).tokenizer.decode(ids), ids


@pytest.mark.heavy
def test_reversed_sections_and_pages_score_as_if_written_so(text_model, vision_model, tmp_path):
    (scored,) = ps.score([paper()], text_model, transform="reversed", device="cpu")
    backwards = "# Replay\n\n## 2 Second\n\nLast.\n\n## 1 First\n\nSee Figure 1 and Figure 2, and Figure 1.\n\n## Abstract\n\nShort.\n\n"
    assert scored["log_odds"] == pytest.approx(Plain(text_model).log_odds(backwards), abs=1e-4)
    assert scored["model"].endswith(":reversed")
    pages = [each["pages"][0] for each in planted(2, tmp_path)]
    there, back = (mark_clean({"text": TEXT, "pages": own}, ["text", "pages"]) for own in (pages, pages[::-1]))
    scores = [
        next(iter(ps.score([record], vision_model, view="pages", transform=names, device="cpu")))["log_odds"]
        for record, names in ((there, "reversed"), (back, ()), (there, ()))
    ]
    assert scores[0] == scores[1] != scores[2]


def test_a_suffix_outlasts_a_cut_and_names_nobody(text_model):
    review = simulated.review() | {"summary": "Surely by Ada Quill."}
    record = paper(TEXT + "dense " * 5000, review=review, review_notes={"reviewer": "m"}, authors=["Ada Quill"])
    text, ids = shown(text_model, record, transform=["review", "statistics"], max_tokens=1200)
    assert len(ids) == 1200 and "- Figures: 2\n" in text and "Surely by" in text and "Quill" not in text
    assert text.endswith("Outcome: \\boxed{")
    (failed,) = ps.score([paper(review="Accept: a fine paper.")], text_model, transform="review", device="cpu")
    assert failed["error"]["code"] == "no_review"


def test_text_beside_pages_thinking_and_the_other_prompt(text_model, vision_model, tmp_path):
    record = mark_clean({"text": TEXT + "dense " * 5000, "pages": planted(1, tmp_path)[0]["pages"]}, ["text", "pages"])
    for name in ("text-before", "text-after"):
        text, ids = shown(vision_model, record, view="pages", transform=name, max_tokens=900)
        assert len(ids) == 900 and (text.index("2 Second") < text.index("<|image_pad|>")) == (name == "text-before")
    assert shown(text_model, paper(), transform="thinking")[0].endswith(". .</think>\nOutcome: \\boxed{")
    assert "top machine-learning venue" in shown(text_model, paper(), prompt="general")[0]
    assert load_scorer(text_model, prompt="iclr").card == load_scorer(text_model).card


@pytest.mark.parametrize(("view", "name"), [("text", "text-after"), ("abstract", "reversed"), ("panel", "reversed")])
def test_a_transform_that_the_view_cannot_take_is_refused_before_any_work(vision_model, tmp_path, view, name):
    with pytest.raises(ps.PsError, match=f"the transform {name} needs the view"):
        ps.train(planted(4), tmp_path / "model", base=str(vision_model), view=view, transform=name, device="cpu")
    with pytest.raises(ps.PsError, match="belongs to a language model"):
        ps.load_model("builtin", transform=name)


def test_scoring_repeats_the_cards_transforms_and_a_natural_model_keeps_every_paper(text_model, tmp_path):
    train = [
        each | {"surplus": each["decision"] == "reject"} for each in planted(16) if each["id"] not in ("0-0", "0-2")
    ]
    validation = planted(4, seed=1)
    tuning = FineTuning(str(text_model), epochs=1, lr=2e-3, jobs=1, natural=True, transform=["statistics", "reversed"])
    trained = fine_tune(in_split(train, "train") + in_split(validation, "validation"), tmp_path / "model", tuning)
    assert (trained.card.trained_on["n"], trained.card.settings["natural_rate"]) == (14, 6 / 14)
    again = {each["id"]: each for each in ps.score(validation, tmp_path / "model", base_rate=6 / 14, device="cpu")}
    for each in trained.predictions:
        assert again[each["id"]]["log_odds"] == pytest.approx(each["log_odds"], abs=1e-4)
        assert again[each["id"]]["p_calibrated"] == pytest.approx(each["p_accept"], abs=1e-4)
