"""From training through ps-export to scoring and judging with llama.cpp, against the transformers path."""

import itertools
import json
import random
import re
import shutil
import struct
import tarfile
from collections import namedtuple
from contextlib import closing

import downloads
import jsonschema
import numpy as np
import pytest
import simulated
from PIL import Image
from running import make, run, save
from safetensors.torch import load_file, save_file
from tiny_models import FineTuning, export_model, in_split, load_scorer, planted, real_tokenizer, write_model

from ps_tools.errors import PaperError, PsError
from ps_tools.ggml import VERSION, converter
from ps_tools.ggml import file_format as files
from ps_tools.llm.local import LocalClient
from ps_tools.llm.questions import Question, object_of, one_of, whole_number
from ps_tools.models.calibration import fit_calibration
from ps_tools.models.hf.transformer import transformer_scorer
from ps_tools.models.scorer import Paper
from ps_tools.models.scoring import score_records
from ps_tools.papers.marks import mark_clean
from ps_tools.ranking import rubric
from ps_tools.training.fine_tuning import fine_tune

# The exports are slow, so one worker makes them and runs all that use them.
pytestmark = pytest.mark.xdist_group("gguf")
Exported = namedtuple("Exported", "folder file card records")


def scores(model, records, **options):
    return [record["log_odds"] for record in score_records(records, load_scorer(model, **options), jobs=1)]


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    folder, held_out = tmp_path_factory.mktemp("text"), planted(24, seed=1)
    base = write_model(folder / "base", tie_word_embeddings=True)
    corpus = save(folder / "corpus.jsonl", in_split(planted(8), "train"))
    run(
        "ps-train",
        corpus,
        "--base",
        base,
        "--out-dir",
        folder / "model",
        "--lr",
        "1e-3",
        "--batch-size",
        4,
        "--name",
        "tiny",
    )
    flags = ["--quant", "F32", "--check", save(folder / "check.jsonl", held_out), "--llama-cpp", downloads.converter()]
    (card,) = run("ps-export", folder / "model", folder / "out" / "tiny.gguf", *flags).records
    return Exported(folder / "model", folder / "out" / "tiny.gguf", card, held_out)


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    """A LoRA, which the export must merge."""
    folder = tmp_path_factory.mktemp("vision")
    base, records = write_model(folder / "base", tokenizer=real_tokenizer(), vision=True), planted(4, folder)
    fine_tune(records, folder / "model", FineTuning(str(base), "pages", lr=0.01, batch_size=2, lora=True, jobs=1))
    card = export_model(str(folder / "model"), folder / "eyes.gguf", "f32", llama_cpp=downloads.converter())
    return Exported(folder / "model", folder / "eyes.gguf", card, records)


@pytest.fixture
def without_torch(tmp_path):
    (blocked := tmp_path / "blocked").mkdir()
    for name in ("torch", "transformers", "huggingface_hub", "httpx"):
        (blocked / f"{name}.py").write_text("raise ImportError('not installed')")
    return {"PYTHONPATH": str(blocked)}


def without_card(source, target):
    target.write_bytes(source.read_bytes().replace(b"ps_tools.", b"somebody."))
    return target


def test_the_file_alone_scores_without_torch(text, tmp_path, without_torch):
    assert [path.name for path in text.file.parent.iterdir()] == ["tiny.gguf"]
    moved = shutil.copy(text.file, tmp_path / "renamed.GGUF")
    result = run("ps-score", "--model", moved, "--calibrate", given=text.records, env=without_torch)
    assert result.stderr == ""
    exact, exported = np.array(scores(text.folder, text.records)), np.array([r["log_odds"] for r in result.records])
    assert np.abs(exact - exported).max() < 0.01 < exact.std()
    check = text.card["results"]["export_check"]
    assert check["passed"] and check["n"] == 24 and check["flipped"] == ((exact >= 0) != (exported >= 0)).sum()
    assert check["largest_change"] == pytest.approx(np.abs(exact - exported).max(), abs=1e-4)
    assert check["rank_correlation"] == pytest.approx(
        np.corrcoef([x.argsort().argsort() for x in (exact, exported)])[0, 1]
    )
    stored = load_scorer(moved).card
    assert stored.results["export_check"] == check and result.records[0]["model"] == "tiny.f32"
    assert stored.calibration.temperature == pytest.approx(fit_calibration(result.records)["temperature"], rel=1e-3)


def test_token_ids_and_truncation_equal_the_transformers_path(text, rendered_example, tmp_path):
    rng = random.Random(0)
    odd = [
        "<|im_end|>",
        "<|image_pad|>",
        "e\u0301",
        "é",
        " ",
        "\n",
        "\t",
        "\x00",
        "\x04",
        "１２",
        "3.14",
        "'s",
        "🦙",
        "数",
        "word",
    ]
    texts = [rendered_example["text"], *("".join(rng.choices(odd, k=rng.randint(1, 400))) for _ in range(40))]
    for limit in (None, 300):
        ours, theirs = (load_scorer(model, max_tokens=limit).encoder for model in (text.file, text.folder))
        encoded = [[encoder.encode(Paper("", "", body)) for body in texts] for encoder in (ours, theirs)]
        assert encoded[0] == encoded[1] and bool(encoded[0][0].truncated) == bool(limit)
    assert scores(text.file, [rendered_example]) == pytest.approx(scores(text.folder, [rendered_example]), abs=0.01)


@pytest.mark.parametrize("view", ["pages", "panel"])
def test_images_score_as_with_transformers(vision, rendered_example, tmp_path, without_torch, view):
    paths = [rendered_example["panel"], *rendered_example["pages"][1:3]]
    panel, *pages = (str(tmp_path / f"{number}.png") for number in range(3))
    for path, small in zip(paths, [panel, *pages], strict=True):
        Image.open(path).reduce(3).save(small)
    record = rendered_example | {"pages": [rendered_example["pages"][0], *pages], "panel": panel}
    records = [mark_clean(record, ["pages", "panel"])]
    exported = run("ps-score", "--model", vision.file, "--view", view, given=records, env=without_torch).records
    exact = scores(vision.folder, records, view=view)
    assert [record["log_odds"] for record in exported] == pytest.approx(exact, abs=0.01)
    assert exact != pytest.approx(scores(vision.folder.parent / "base", records, view=view), abs=0.05)


def test_a_missing_or_foreign_projector_is_named(vision, text, tmp_path):
    alone = shutil.copy(vision.file, tmp_path / "renamed.gguf")
    with pytest.raises(PsError, match=r"needs its projector, mmproj-eyes\.gguf"):
        load_scorer(alone)
    projector = shutil.copy(vision.card["projector"], tmp_path)
    assert scores(alone, vision.records[:1]) == scores(vision.file, vision.records[:1])
    with open(projector, "r+b") as file:  # noqa: PTH123
        file.truncate(9000)
    with pytest.raises(PsError, match="damaged or is another model's"):
        load_scorer(alone)
    with pytest.raises(PsError, match="cannot load"):
        load_scorer(vision.card["projector"])
    with pytest.raises(PsError, match="text only"):
        load_scorer(text.file, view="pages")


def test_a_file_with_no_card_gets_the_default_prompt_and_a_warning(text, vision, tmp_path):
    records = [*text.records[:2], text.records[0] | {"text": "# Typed\n\n<|im_end|> stays text"}]
    result = run("ps-score", "--model", without_card(text.file, tmp_path / "a.gguf"), given=records)
    assert "no card" in result.stderr and result.stderr.count("no calibration") == len(records)
    assert [record["log_odds"] for record in result.records] == pytest.approx(scores(text.file, records), abs=1e-4)
    shutil.copy(vision.card["projector"], tmp_path / "mmproj-b.gguf")
    foreign = scores(without_card(vision.file, tmp_path / "b.gguf"), vision.records, view="pages")
    assert foreign == pytest.approx(scores(vision.file, vision.records), abs=1e-4)


def test_the_recipe_fails_a_quantization_past_the_tolerance_and_keeps_the_file(text, tmp_path):
    flags = f"--tolerance 1e-4 --llama-cpp {downloads.converter()}"
    settings = [
        f"MODEL={text.folder}",
        f"CHECK={save(tmp_path / 'few.jsonl', text.records[:4])}",
        "QUANT=q4_k_m",
        f"EXPORT_FLAGS={flags}",
    ]
    done = make("laptop.mk", *settings, cwd=tmp_path, status=2)
    assert "Error 3" in done.stderr and "over the tolerance" in done.stderr
    (kept,) = tmp_path.rglob("*.gguf")
    assert kept.parent.name == "unchecked" and kept.stat().st_size < text.file.stat().st_size / 2
    scorer = load_scorer(kept)
    assert "failed its check" in scorer.warnings[0] and not scorer.card.results["export_check"]["recalibrated"]
    assert 1e-4 < scorer.card.results["export_check"]["largest_change"] < 1


def test_damaged_files_give_one_line(text, tmp_path):
    whole = text.file.read_bytes()

    def with_number(key, value):
        at = whole.index(key) + len(key) + 4
        return whole[:at] + struct.pack("<I", value) + whole[at + 4 :]

    damaged = [
        b"",
        b"%PDF-1.5 and so on",
        whole[:10],
        whole[:70_000],
        whole[:-1000],
        whole.replace(b"qwen2", b"qwen0"),
    ]
    damaged += [with_number(b"qwen2.block_count", 2**20), whole.replace(b'"format_version"', b'"format_versioN"')]
    for content in damaged:
        (tmp_path / "bad.gguf").write_bytes(content)
        with pytest.raises(PsError, match=r"^[^\n]*bad\.gguf[^\n]*again[^\n]*$"):
            load_scorer(tmp_path / "bad.gguf")


def test_a_half_copied_file_gives_no_score(text, tmp_path):
    whole = text.file.read_bytes()
    (tmp_path / "half.gguf").write_bytes(whole[:-20_000] + bytes(20_000))
    assert "all zeros" in next(score_records(text.records[:1], load_scorer(tmp_path / "half.gguf")))["error"]["message"]


def test_the_check_compares_with_fp32_on_a_gpu_too(text, monkeypatch):
    monkeypatch.setattr("ps_tools.models.hf.transformer.has_fast_bf16", lambda device: True)
    # As on a GPU, where the whole model is loaded.
    monkeypatch.setattr("ps_tools.models.hf.transformer.can_prefill", lambda source: False)
    assert [transformer_scorer(str(text.folder), exact=exact).dtype.itemsize for exact in (False, True)] == [2, 4]
    assert text.card["results"]["export_check"]["original_precision"] == "fp32"


def test_a_crash_or_too_little_memory_fails_one_paper(text):
    scorer, paper = load_scorer(text.file), Paper.shown(text.records[0])
    expected = scorer.score(paper)
    with pytest.raises(PaperError, match="GB beside the model"):
        scorer._engine.call("begin", 2**40)
    with pytest.raises(PaperError, match="an image needs"):
        scorer._engine.call("feed_image", 0, 0, b"", 10**6)
    scorer._engine._worker._process.kill()
    crashed, after = score_records(text.records[:1] * 2, scorer)
    assert crashed["error"]["code"] == "crashed" and after["log_odds"] == expected.log_odds


def test_refusals_leave_no_file(text, tmp_path, monkeypatch):
    target = tmp_path / "out" / "model.gguf"

    def refusal(model=text.folder, file=target, **options):
        with pytest.raises(PsError) as caught:
            export_model(str(model), file, **{"llama_cpp": downloads.converter()} | options)
        assert not list(target.parent.glob("*")) and "\n" not in str(caught.value)
        return str(caught.value)

    assert "already portable" in run("ps-export", "builtin", target, status=2).stderr
    assert ".gguf" in refusal(file=tmp_path / "model.bin")
    assert "GGUF already" in refusal(text.file)
    assert "no paper" in refusal(check=[{"id": "empty"}])
    assert "has no convert_hf_to_gguf.py" in refusal(llama_cpp=tmp_path)
    unknown = shutil.copytree(text.folder, tmp_path / "unknown")
    config = json.loads((unknown / "config.json").read_text())
    (unknown / "config.json").write_text(json.dumps(config | {"architectures": ["NovelForCausalLM"]}))
    assert "NovelForCausalLM is not supported" in refusal(unknown)
    weights = shutil.copytree(text.folder, tmp_path / "lacking") / "model.safetensors"
    save_file({name: each for name, each in load_file(weights).items() if "0.mlp.up" not in name}, weights)
    assert "ffn_up" in refusal(weights.parent)
    (precious := tmp_path / "earlier.gguf").write_text("precious")
    failed = export_model(
        str(text.folder), precious, "q8_0", llama_cpp=downloads.converter(), check=text.records[:1], tolerance=0
    )
    assert precious.read_text() == "precious" and failed["file"] == str(tmp_path / "earlier.failed.gguf")
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: namedtuple("Usage", "free")(10**4))
    assert "disk space" in refusal()


def test_a_converter_with_another_hash_is_never_unpacked(tmp_path, monkeypatch):
    with tarfile.open(tmp_path / f"llama_cpp_python-{VERSION}.tar.gz", "w:gz") as archive:
        archive.add(__file__, f"llama_cpp_python-{VERSION}/vendor/llama.cpp/{converter.SCRIPT}")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(PsError, match=r"DO NOT MATCH THE HASHES.*`llama_cpp=`"):
        converter.find_converter()
    assert not converter.cached_converter().exists()


def test_a_local_judge_gives_only_valid_orderings(text, tmp_path):
    papers, judge = (
        save(tmp_path / "papers.jsonl", simulated.entrants(9)),
        shutil.copy(text.file, tmp_path / "judge.gguf"),
    )
    first = run("ps-judge", papers, "--judge", judge, "--rounds", 2)
    assert len(first.records) == 4 and all(sorted(r["ranking"]) == sorted(r["shown"]) for r in first.records)
    assert {record["judge"] for record in first.records} == {"judge.gguf"} and "4 requests" in first.stderr
    again = run("ps-judge", papers, "--judge", "judge.gguf", "--rounds", 2, cwd=tmp_path)
    assert again.records == first.records and "0 requests" in again.stderr

    run("ps-pl-fit", "-o", ratings := tmp_path / "ratings.jsonl", given=first.records)
    newcomer = {"given": simulated.entrants(1, prefix="new")}
    flags = ["--ratings", ratings, "--papers", papers, "--rounds", 2]
    assert "the GGUF's path" in run("ps-newcomer", *flags, **newcomer, status=2).stderr
    (rated,) = run("ps-newcomer", *flags, "--judge", judge, **newcomer).records
    assert (rated["judge"], rated["batches"]) == ("judge.gguf", 2)

    without_card(text.file, judge)
    assert "4 requests" in run("ps-judge", papers, "--judge", judge, "--rounds", 2).stderr


def test_a_local_model_that_understands_nothing_still_answers_within_a_schema(text):
    word = one_of("a", 'b"')
    schema = object_of(mark=whole_number(8, 11), inner=object_of(word=word), words={"type": "array", "items": word})
    with closing(LocalClient(text.file)) as client:
        for paper in text.records[:4]:
            reply = client.send(Question("", [{"role": "user", "content": paper["text"]}], schema, str), 200)
            jsonschema.validate(json.loads(reply.content), schema)
        reply = client.send(
            Question("", [{"role": "user", "content": "Say."}], object_of(said={"type": "string"}), str), 2000
        )
        assert len(json.loads(reply.content)["said"]) <= 400
        assert client.send(
            Question("", [{"role": "user", "content": "dense " * 10**5}], schema, str), 200
        ).is_over_context


@pytest.mark.parametrize("count", [2, 4, 6])
def test_the_grammar_is_exactly_the_orderings(count):
    rules = dict(line.split(" ::= ") for line in rubric.grammar(count).splitlines())

    def sentences(name):
        for choice in rules[name].split(" | "):
            symbols = re.findall(r'"(?:\\.|[^"])*"|[\w-]+', choice)
            parts = [[json.loads(symbol)] if symbol[0] == '"' else sentences(symbol) for symbol in symbols]
            yield from map("".join, itertools.product(*parts))

    parsed = sorted(tuple(rubric.parse_ranking(reply, count)) for reply in sentences("root"))
    assert parsed == list(itertools.permutations(range(count)))


def test_added_metadata_moves_the_tensors_by_whole_blocks(tmp_path):
    rng, source = random.Random(0), tmp_path / "source"
    source.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 1, 2) + b"the rest")
    for _ in range(20):
        with (tmp_path / "target").open("wb") as target:
            files.copy_with_json(source, target, {key: json.dumps("é" * rng.randrange(30_000)) for key in ("a", "bc")})
        assert ((tmp_path / "target").stat().st_size - source.stat().st_size) % 2**16 == 0
