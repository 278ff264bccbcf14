import math
import os
import re
from collections import Counter

import numpy as np
import pytest
from running import run, save
from scipy.stats import zscore

from ps_tools.records.reading import Reader
from ps_tools.search.blend import Candidates
from ps_tools.search.index import open_index
from ps_tools.search.recall import measure_recall

CORPUS = [
    {"id": "tree", "title": "Decoding with trees", "abstract": "Speculative decoding drafts tokens.", "p_accept": 0.2},
    {"id": "fast", "title": "Faster decoders", "abstract": "We decode at a café.", "p_accept": 0.9},
    {"id": "fold", "title": "Protein structure", "abstract": "We fold chains of amino acids.", "p_accept": 0.5},
    *({"id": f"x{n}", "title": f"Graph {n}", "abstract": "On graphs.", "p_accept": 0.5} for n in range(4)),
]


def candidates(seed, queries=3, size=20):
    rng = np.random.default_rng(seed)
    return [
        {
            "query": f"q{query}",
            "id": f"d{n}",
            "score": float(rng.normal(50 * query, 1 + query)),
            "p_accept": float(rng.random()),
        }
        for n in range(size)
        for query in range(queries)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_the_blend_is_the_papers_at_any_scale_of_the_scores(seed):
    given, scale = candidates(seed), 10.0 ** [0, 300, -300, 5][seed]
    reranked = list(Candidates.of(record | {"score": record["score"] * scale} for record in given).reranked())
    for query in range(3):
        own, ours = given[query::3], reranked[20 * query : 20 * query + 20]
        expected = 0.3 * zscore([record["score"] for record in own]) + 0.7 * np.array(
            [record["p_accept"] for record in own]
        )
        assert [record["id"] for record in ours] == [own[at]["id"] for at in np.argsort(-expected)]
        assert [record["blend"] for record in ours] == pytest.approx(sorted(expected)[::-1])
        assert [record["rank"] for record in ours] == list(range(1, 21))


def test_one_candidate_equal_scores_and_bad_candidates():
    given = [{"query": "alone", "id": "a", "score": 3, "p_accept": 0.5, "mine": 1}]
    given += [
        {"query": 7, "id": name, "score": 0.1, "p_accept": p} for name, p in zip("abc", (0.1, 0.9, 0.1), strict=True)
    ]
    bad = [{"p_accept": None, "rank": 1}, {"p_accept": 60}, {"score": "high"}, {"query": None}, {}]
    records = run("ps-rerank", given=given + [given[1] | change for change in bad], status=1).records
    assert [(record["id"], record["rank"]) for record in records[:4]] == [("a", 1), ("b", 1), ("a", 2), ("c", 3)]
    assert [record["blend"] for record in records[:4]] == pytest.approx([0.35, 0.63, 0.07, 0.07]) and records[0][
        "mine"
    ] == 1
    assert [record["error"]["code"] for record in records[4:]] == [
        "no_p_accept",
        "bad_field",
        "no_score",
        "no_query",
        "repeated",
    ]
    assert "rank" not in records[4]


@pytest.mark.parametrize(
    ("name", "qrels"),
    [
        ("qrels.txt", "q 0 fast 1\r\nq  0 unretrieved 2\r\n\r\nq 0 tree 0\r\n"),
        ("test.tsv", "query-id\tcorpus-id\tscore\nq\tfast\t1\nq\tunretrieved\t1\n"),
        ("dev.tsv", "q\t0\tfast\t1\nq\t0\tunretrieved\t1\n"),
        ("sheet.tsv", 'Judged\n\n"Score"\t"Corpus ID"\t"Query ID"\tNote\n1\tfast\tq\tgood\n1\tunretrieved\tq\n'),
        ("titled.txt", "Judged in May\nqid iter docid rel\nq 0 fast 1\nq 0 unretrieved 1\n"),
        ("qrels.csv", "Query;ID\nq;fast\nq;unretrieved\n"),
    ],
)
def test_a_trec_run_with_judgements(tmp_path, name, qrels):
    (tmp_path / "bm25.run").write_text(
        "q Q0 fold 3 1.0 t\nq Q0 tree 1 3.0 t\nq\tQ0\tfast\t2\t2.9\tt\nother Q0 tree 1 1 t\n"
    )
    (tmp_path / name).write_text(qrels)
    arguments = ["bm25.run", "--papers", save(tmp_path / "scored.jsonl", CORPUS)]
    done = run("ps-rerank", *arguments, "--qrels", name, "--k", "2,1", "--write-run", "new.run", cwd=tmp_path)
    assert [(each["k"], each["recall_before"], each["recall_after"]) for each in done.records] == [
        (1, 0, 0.5),
        (2, 0.5, 0.5),
    ]
    assert "no relevant paper in --qrels: 1" in done.stderr and "not being in" not in done.stderr
    again = run("ps-rerank", "new.run", *arguments[1:], "--weight", 0, cwd=tmp_path).records
    assert [record["id"] for record in again] == ["fast", "tree", "fold", "tree"] and again[0][
        "title"
    ] == "Faster decoders"


def test_what_cannot_be_joined_or_measured_is_named(tmp_path):
    (tmp_path / "a.run").write_text("q Q0 tree 1 3.0 t\nq Q0 cut\n")
    (tmp_path / "qrels").write_text("another 0 tree 1\n")
    (tmp_path / "first.txt").write_text("q 0 tree n/a\nq 0 fast 1\n")
    (tmp_path / "gap.csv").write_text("query,id,relevance\nq,tree,\nq,fast,1\n")
    papers = ["--papers", save(tmp_path / "scored.jsonl", CORPUS)]
    assert "a.run:2" in run("ps-rerank", "a.run", *papers, cwd=tmp_path, status=1).stderr
    for cause, arguments in {
        "--papers": ["a.run"],
        "none of the queries": ["a.run", *papers, "--qrels", "qrels"],
        "first.txt:1": ["a.run", *papers, "--qrels", "first.txt"],
        "has no `relevance`": ["a.run", *papers, "--qrels", "gap.csv"],
        "needs --qrels": ["a.run", *papers, "--weight", "auto"],
        "overwrite": ["a.run", *papers, "--write-run", "scored.jsonl"],
        "Run ps-score": [save(tmp_path / "raw.jsonl", [{"id": "a", "title": "T"}]), "--query", "t"],
        "no retriever": ["scored.jsonl", "--query", "t", "--retriever", "bm52"],
    }.items():
        assert cause in run("ps-rerank", *arguments, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize("helps", [True, False])
def test_the_weight_is_chosen_on_other_queries_than_it_is_measured_on(helps):
    gathered = Candidates.of(candidates(0, queries=40))
    best = {
        query: max(own, key=lambda record: record["p_accept" if helps else "score"])
        for query, own in gathered.by_query.items()
    }
    (result,) = measure_recall(gathered, {query: {record["id"]} for query, record in best.items()}, None, [1])
    assert (result["queries"], result["queries_for_weight"], result["weight"], result["recall_after"]) == (
        20,
        20,
        helps,
        1,
    )
    assert (result["recall_delta_ci"][0] > 0) == helps


def test_bm25_is_the_textbooks(tmp_path):
    rng, words = np.random.default_rng(0), [f"w{n}" for n in range(60)]
    texts = [rng.choice(words, rng.integers(3, 30)).tolist() for _ in range(80)]
    path = save(
        tmp_path / "c.jsonl", [{"id": n, "abstract": " ".join(text), "p_accept": 0.5} for n, text in enumerate(texts)]
    )
    holding, usual = Counter(word for text in texts for word in set(text)), np.mean(list(map(len, texts)))

    def score(text):
        weights = {word: math.log((80 - holding[word] + 0.5) / (holding[word] + 0.5)) for word in words[:3]}
        return sum(
            weight * 2.2 * text.count(word) / (text.count(word) + 1.2 * (0.25 + 0.75 * len(text) / usual))
            for word, weight in weights.items()
        )

    with open_index(Reader(), [str(path)], tmp_path / "index") as index:
        found = list(index.candidates({"q": "the W0, w1 and w2"}, index.bm25, top=10))
    assert [record["score"] for record in found] == pytest.approx(sorted(map(score, texts))[::-1][:10])
    assert [record["score"] for record in found] == pytest.approx([score(texts[int(record["id"])]) for record in found])


def test_a_query_is_only_words_and_the_index_follows_the_files_content(tmp_path):
    path, kept = save(tmp_path / "scored.jsonl", CORPUS), ["--out-dir", tmp_path / "index"]
    arguments = ["--query", 'decoding NOT "cafe* (text:', "--query", "?!", *kept]
    first, second = (run("ps-rerank", path, *arguments) for _ in range(2))
    assert [record["id"] for record in first.records] == ["fast", "tree"] and "no paper matches '?!'" in first.stderr
    assert first.records == second.records == run("ps-rerank", *arguments, given=CORPUS).records
    assert "indexing" in first.stderr and "indexing" not in second.stderr
    times = path.stat()
    path.write_text(path.read_text().replace("0.9", "0.1"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert run("ps-rerank", path, *arguments).records[0]["p_accept"] == 0.1
    (index,) = (tmp_path / "index").iterdir()
    index.write_bytes(index.read_bytes()[:5000])
    assert "run this again" in run("ps-rerank", path, *arguments, status=2).stderr
    loaded = run("ps-rerank", path, *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not re.search(r"\| +(numpy|rich|httpx)$", loaded, re.MULTILINE)


def test_recall_is_never_measured_deeper_than_was_retrieved_and_a_written_run_reads_back(tmp_path):
    save(tmp_path / "scored.jsonl", CORPUS)
    save(tmp_path / "qrels.jsonl", [{"query": "speculative decoding", "id": "fast"}])
    search = ["ps-rerank", "scored.jsonl", "--query", "speculative decoding", "--qrels", "qrels.jsonl", "--top", 2]
    assert "too few papers" in run(*search, "--k", 3, cwd=tmp_path, status=2).stderr
    (found,) = run(*search, "--write-run", "new.run", cwd=tmp_path).records
    again = ["ps-rerank", "new.run", "--papers", "scored.jsonl", "--qrels", "qrels.jsonl", "--k", 2]
    (back,) = run(*again, cwd=tmp_path).records
    assert (found["k"], found["recall_after"]) == (back["k"], back["recall_before"]) == (2, 1)
