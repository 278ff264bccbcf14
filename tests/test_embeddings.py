"""Retrieval by embeddings, against sentence-transformers' own vectors."""

import re

import downloads
import pytest
from running import run, save

from ps_tools.records.reading import Reader
from ps_tools.search import query_model
from ps_tools.search.embeddings import Embeddings
from ps_tools.search.index import open_index

CORPUS = [
    {"id": "tree", "title": "Decoding with trees", "abstract": "Speculative decoding drafts tokens.", "p_accept": 0.2},
    {"id": "fold", "title": "Protein structure", "abstract": "We fold chains of amino acids.", "p_accept": 0.5},
    *({"id": f"x{n}", "title": f"Graph {n}", "abstract": "On graphs.", "p_accept": 0.5} for n in range(4)),
]
QUERY = "molecular biology"


def plain_scores(model, query=QUERY, papers=CORPUS):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(model))
    vectors = model.encode_document([f"{p['title']}\n{p['abstract']}" for p in papers], normalize_embeddings=True)
    scores = vectors @ model.encode_query(query, normalize_embeddings=True)
    return pytest.approx({paper["id"]: score for paper, score in zip(papers, scores, strict=True)}, abs=1e-5)


def search(model, folder, query=QUERY, papers=CORPUS):
    """The scores by id, the number of texts embedded, and the notes."""
    totals, notes = [], []
    with open_index(Reader(), [str(save(folder / "c.jsonl", papers))], folder / "index") as index:
        found = Embeddings(str(model), index, folder / "index", lambda _, total: totals.append(total), notes.append)
        scores = {hit["id"]: hit["score"] for hit in index.candidates({"q": query}, found.search)}
    return scores, sum(totals), " ".join(notes)


def write_tiny(folder, seed, include_prompt=True):
    """Random weights, with a prompt for queries."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import AutoTokenizer, BertConfig, BertModel

    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(**sizes)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(downloads.folder(downloads.EMBEDDING)).save_pretrained(folder)
    model = SentenceTransformer(str(folder), prompts={"query": "find this: ", "document": "a paper: "})
    model.set_pooling_include_prompt(include_prompt)
    model.save(str(folder), create_model_card=False)
    return folder


def test_a_real_model_finds_by_meaning_and_later_queries_need_no_torch(tmp_path):
    model = downloads.folder(downloads.EMBEDDING)
    scores, embedded, notes = search(model, tmp_path, papers=CORPUS[:3])
    assert max(scores, key=scores.get) == "fold" and embedded == 1 + 3 and "copying the model" in notes
    rescored = [paper | {"p_accept": 0.1} for paper in CORPUS]
    assert search(model, tmp_path, papers=rescored) == (plain_scores(model), 3, "")
    assert len(list(tmp_path.glob("index/*.npy"))) == 1

    for query in ("Ünïcode, [SEP] and 图", "past the model's context " * 200):
        arguments = ["--query", query, "--retriever", model, "--out-dir", tmp_path / "index"]
        later = run("ps-rerank", tmp_path / "c.jsonl", *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert {record["id"]: record["score"] for record in later.records} == plain_scores(model, query)
        assert not re.search(r"\| +(torch|transformers|pymupdf|httpx)$", later.stderr, re.MULTILINE)


def test_what_is_kept_follows_the_model_and_is_made_again_when_damaged(tmp_path):
    model = write_tiny(tmp_path / "model", seed=0)
    assert search(model, tmp_path)[:2] == (plain_scores(model), 1 + 6)
    for kept in ("*.npy", "*/*/model.onnx.data"):
        (path,) = (tmp_path / "index").glob(kept)
        path.write_bytes(path.read_bytes()[:200])
        assert search(model, tmp_path)[:2] == (plain_scores(model), 0)
        assert path.stat().st_size > 200
    write_tiny(model, seed=1)
    assert search(model, tmp_path)[:2] == (plain_scores(model), 1 + 6)
    assert len(list(tmp_path.glob("index/*/*/model.onnx"))) == 1


@pytest.mark.parametrize(("most", "reason"), [(10**9, "gives other vectors"), (10, "over 10 parameters")])
def test_a_model_without_a_true_copy_is_run_itself_and_not_exported_twice(tmp_path, monkeypatch, most, reason):
    monkeypatch.setattr(query_model, "MAX_PARAMETERS", most)
    model = write_tiny(tmp_path / "model", seed=0, include_prompt=False)
    for is_first in (True, False):
        scores, _, notes = search(model, tmp_path)
        assert scores == plain_scores(model) and reason in notes and ("copying" in notes) == is_first


def test_a_piped_corpus_and_an_empty_one_keep_no_copy(tmp_path):
    model = write_tiny(tmp_path / "model", seed=0)
    arguments = ["--query", QUERY, "--retriever", model, "--out-dir", tmp_path / "index"]
    piped = run("ps-rerank", *arguments, given=CORPUS).records
    assert {record["id"]: record["score"] for record in piped} == plain_scores(model)
    assert run("ps-rerank", *arguments).records == []
    assert [path.suffix for path in (tmp_path / "index").iterdir()] == [".sqlite"]
