"""arXiv's API and bucket, the lists of accepted papers, the labels they give, and the published corpora."""

import gzip
import hashlib
import io
import json
import os
import random
from pathlib import Path
from xml.sax.saxutils import escape

import boto3
import pyarrow
import pytest
from botocore.exceptions import ResponseStreamingError
from botocore.response import StreamingBody
from latex_papers import needs_tex, source, tar
from moto.server import ThreadedMotoServer
from PIL import Image
from pyarrow import parquet
from running import make, run, save
from services import Site
from simulated import RESEARCH

from ps_tools.errors import PsError
from ps_tools.papers.latex.document import open_document
from ps_tools.papers.marks import is_from_corpus
from ps_tools.papers.same_paper import title_key
from ps_tools.records.labels import Skipped
from ps_tools.sources import paperlists
from ps_tools.sources.arxiv import fetch_arxiv
from ps_tools.sources.arxiv_bulk import Bulk, parse_month
from ps_tools.sources.arxiv_client import parse_id, year_submitted
from ps_tools.sources.corpus import fetch_corpus
from ps_tools.sources.labelling import FUNNEL, Lists, label_records

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 72000000\n"


@pytest.fixture
def site(notes, waits):
    with Site() as running:
        running.notes, running.waits = notes, waits
        running.options = {
            "base_url": running.url,
        }
        yield running


def feed(names, total=None):
    entries = "".join(
        f"<entry><id>http://arxiv.org/abs/{name}</id><updated>2024-03-01T00:00:00Z</updated>"
        f"<title>{escape('A <b> &')}\n  {name}</title>"
        f"<summary> We study it. </summary><author><name>Quillon Placeholder</name></author>"
        f"<a:comment>{'This paper has been withdrawn' * name.endswith('v3')}</a:comment></entry>"
        for name in names
    )
    spaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:a="http://arxiv.org/schemas/atom"'
    spaces += ' xmlns:s="http://a9.com/-/spec/opensearch/1.1/"'
    return f"<feed {spaces}><s:totalResults>{len(names) if total is None else total}</s:totalResults>{entries}</feed>"


def test_ids_as_people_paste_them():
    for typed in (
        "2401.01234",
        "arXiv:2401.01234",
        "https://arxiv.org/pdf/2401.01234.pdf",
        "ARXIV.ORG/abs/2401.01234/",
        "https://doi.org/10.48550/arXiv.2401.01234",
    ):
        assert parse_id(typed) == ("2401.01234", "")
    assert parse_id("1412.6980") and not any(map(parse_id, ["2401.0123", "1412.06980", "0701.0123"]))
    assert list(map(year_submitted, ["2401.01234v2", "hep-th/9711200", "math/0611800", "x"])) == [
        2024,
        1997,
        2006,
        None,
    ]
    assert parse_id("math.CA/0611800V2") == ("math/0611800", "v2")
    assert not any(
        map(parse_id, ["2413.01234", "../2401.01234", "2401.01234&max_results=9", "https://example.org/abs/2401.01234"])
    )


def test_papers_by_id_come_in_order_politely_and_once(site):
    known = [f"2401.0000{number}v1" for number in range(1, 6)] + ["hep-th/9901001v2", "2401.00007v3"]
    site.pages = {"/api/query": feed(known[::-1])} | {f"/pdf/{name}": b"%PDF " + name.encode() for name in known[:-1]}
    site.faults = {
        "/api/query": [(429, "", {"Retry-After": 9})],
        "/pdf/2401.00002v1": ["drop"],
        "/pdf/2401.00003v1": [(200, "<html>wait")],
    }
    asked = [name[:-2] for name in known] + ["2401.00009", "nonsense"]
    records = list(fetch_arxiv(asked + asked[:1], **site.options))
    assert [record["id"] for record in records] == asked and records[0]["title"] == "A <b> & 2401.00001v1"
    assert [record.get("error", {}).get("code") for record in records] == [
        None,
        None,
        "not_ready",
        None,
        None,
        None,
        "withdrawn",
        "not_found",
        "bad_id",
    ]
    assert Path(records[1]["pdf"]).read_bytes() == b"%PDF 2401.00002v1" and {9.5, 1} <= set(site.waits)
    assert "pdf" in list(fetch_arxiv(asked, **site.options))[2]
    assert {count for address, count in site.served.items() if address.startswith("/pdf/hep")} == {1}
    (typed,) = run("ps-fetch", "arxiv", "--no-pdf", "--base-url", site.url, given="\ufeffarXiv: 2401.00001,\n").records
    assert typed == {name: value for name, value in records[0].items() if name != "pdf"}
    site.faults = {"/api/query": [(403, "")]}
    with pytest.raises(PsError, match="403"):
        list(fetch_arxiv(asked, **site.options))


def test_a_source_is_known_by_its_bytes(site):
    bodies = [tar(source()), tar(source(), "w"), b"%PDF-1.5", gzip.compress(b"%auto-ignore")]
    names = [f"2401.0000{number}v1" for number in range(4)]
    site.pages = {"/api/query": feed(names)} | {f"/src/{name}": body for name, body in zip(names, bodies, strict=True)}
    packed, unpacked, pdf, stub = fetch_arxiv(names, kind="source", **site.options)
    assert gzip.decompress(Path(packed["source"]).read_bytes()) == gzip.decompress(
        Path(unpacked["source"]).read_bytes()
    )
    assert "pdf" in pdf and "source" not in pdf and stub["error"]["code"] == "withdrawn"


@pytest.fixture
def bucket(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    settings = {
        "AWS_ACCESS_KEY_ID": "a",
        "AWS_SECRET_ACCESS_KEY": "b",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": url,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    s3 = boto3.session.Session().client("s3", region_name="us-east-1")
    s3.create_bucket(Bucket="arxiv")

    def fill(tars, md5=None):
        listed = ""
        for month, members in tars.items():
            s3.put_object(
                Bucket="arxiv", Key=(key := f"src/arXiv_src_{month}_001.tar"), Body=(body := tar(members, "w"))
            )
            listed += f"<file><filename>{key}</filename><yymm>{month}</yymm><size>{len(body)}</size>"
            listed += f"<md5sum>{md5 or hashlib.md5(body).hexdigest()}</md5sum></file>"
        s3.put_object(
            Bucket="arxiv", Key="src/arXiv_src_manifest.xml", Body=f"<arXivSRC>{listed}<timestamp/></arXivSRC>".encode()
        )

    yield fill
    server.stop()


def test_months():
    assert [parse_month(typed) for typed in ("2401", "2024-01", "2024/1", "202401", "9912")] == [(2024, 1)] * 4 + [
        (1999, 12)
    ]


def test_bulk_asks_first_checks_the_md5_and_pays_for_no_byte_twice(bucket, waits, tmp_path, monkeypatch):
    large = random.Random(0).randbytes(3 * 2**20)
    members = {
        "2401/2401.00001.gz": large,
        "2401/2401.00002.pdf": b"%PDF",
        "2401/2401.00003.gz": gzip.compress(b"%auto-ignore"),
        "../evil.gz": b"",
    }
    tars = {"9912": {"9912/hep-th9912001.gz": b"old"}, "2401": members, "2402": {}}
    bucket(tars, md5="0" * 32)
    asked = run("ps-fetch", "arxiv-bulk", "--months", "9912..2401", "--out-dir", tmp_path / "a", status=2).stderr
    assert "2 of 2 tars" in asked and "GB, about $0.00" in asked and "--yes" in asked and not (tmp_path / "a").exists()
    with pytest.raises(PsError, match="MD5"):
        list(Bulk("2401", tmp_path).records())
    assert not list((tmp_path / "arxiv-bulk").iterdir())

    bucket(tars)
    bulk, sent, plain_read = (
        Bulk("1999-12..2024-01", tmp_path),
        [],
        StreamingBody.read,
    )
    bulk._s3.meta.events.register("before-send", lambda request, **_: sent.append(request.headers))

    def dropping(body, amt):
        if body._amount_read >= 2**20 and len(sent) == 2:
            raise ResponseStreamingError(error="reset")
        return plain_read(body, amt)

    monkeypatch.setattr(StreamingBody, "read", dropping)
    old, whole, pdf, stub = bulk.records()
    assert (old["id"], old["year"], pdf["id"], stub["error"]["code"]) == (
        "hep-th/9912001",
        1999,
        "2401.00002",
        "withdrawn",
    )
    assert Path(whole["source"]).read_bytes() == large and not list(tmp_path.rglob("evil*"))
    assert [headers.get("Range") for headers in sent] == [None, None, b"bytes=1048576-"]
    assert {headers["x-amz-request-payer"] for headers in sent} == {b"requester"}
    assert not Bulk("9912..2401", tmp_path).missing
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(PsError, match="AWS_ACCESS_KEY_ID"):
        Bulk("2401", tmp_path)


def test_a_paperlist_gives_only_main_conference_decisions(site, tmp_path, monkeypatch):
    statuses = ["Poster", "Long Main", "Reject", "Poster Workshop", "Long Findings", "Withdraw", "Novel"]
    rows = [
        {"title": f" Paper  {status}", "author": "A B; C D", "status": status, "track": "main", "gender": "x"}
        for status in statuses
    ]
    rows += [rows[0] | {"track": "Datasets & Benchmarks"}]
    site.pages = {"/raw/nips/nips2024.json": POINTER, "/lfs/nips/nips2024.json": json.dumps(rows)}
    monkeypatch.setattr(paperlists, "RAW_URL", f"{site.url}/raw")
    monkeypatch.setattr(paperlists, "LFS_URL", f"{site.url}/lfs")
    records = list(paperlists.fetch_paperlist("NeurIPS"))
    assert [record.get("decision") for record in records] == ["accept", "accept", "reject", *[None] * 5]
    assert (records[0]["title"], records[0]["authors"], records[0]["venue"]) == (
        "Paper Poster",
        ["A B", "C D"],
        "neurips",
    )
    assert "gender" not in records[0] and site.notes[-1].endswith(": 1 'Novel'")
    (tmp_path / "nips").mkdir()
    (tmp_path / "nips" / "nips2024.json").write_text(POINTER)
    assert "git lfs pull" in run("ps-fetch", "paperlist", "--venue", "nips", "--base-url", tmp_path, status=2).stderr
    with pytest.raises(PsError, match="no list for neurips 1999"):
        list(paperlists.fetch_paperlist("nips", [1999]))
    site.pages["/raw/nips/nips2025.json"] = POINTER
    with pytest.raises(PsError, match=r"nips2025\.json is a Git LFS pointer"):
        list(paperlists.fetch_paperlist("nips"))


def test_titles_match_across_case_markup_and_punctuation():
    spellings = [
        r"$\alpha$-Na\"ive \textbf{Nets} \& $L_2$: {A} Study",
        "Α-NAÏVE NETS & L2 – A STUDY.",
        "α naive <i>Nets</i> &amp; L<sub>2</sub>; a study",
    ]
    assert len(set(map(title_key, spellings))) == 1 != len({title_key("Part 1"), title_key("Part 2")})


@pytest.mark.parametrize(
    ("typed", "preamble", "listed"),
    [
        (r"\m: Nets", r"\usepackage{amsmath,own}", "Orchard: Nets"),
        (r"\m: Nets", r"\usepackage{own}\renewcommand{\m}[0]{Grove}", "Grove: Nets"),
        (r"\a\b", r"\DeclareRobustCommand{\a}{Or}\providecommand\b{chard}", "Orchard"),
        (r"\texorpdfstring{$\beta$}{beta}-VAE \& Friends", "", "Beta-VAE and Friends"),
        (r"\fontsize{16}{18}\selectfont\scalebox{0.9}{\resizebox{9cm}{!}{Nets}}\footnotemark[1]", "", "Nets"),
        (r"\emoji{deciduous-tree} $\ell_1$ in $\log n$\\ \url{https://example.org}", "", "L1 in log n"),
    ],
)
def test_a_title_in_everyday_tex_is_found_in_the_list(tmp_path, typed, preamble, listed):
    files = source(typed, preamble=preamble) | {
        "own.sty": "\\newcommand{\\m}{\\textsc{Orchard}\\xspace}\n%\\def\\m{Old}"
    }
    (tmp_path / "paper.tar").write_bytes(tar(files))
    assert title_key(open_document(tmp_path / "paper.tar").description()["title"]) == title_key(listed)


def test_labels_and_the_funnel():
    listed = [
        ("Won", 2024, "accept"),
        ("Early", 2019, "accept"),
        ("Too early", 2018, "accept"),
        ("Late", 2026, "accept"),
        ("Too late", 2027, "accept"),
        ("Lost", 2024, "reject"),
        ("Findings", 2024, None),
    ]
    lists = [{"title": title, "venue": "NIPS", "year": year, "decision": decision} for title, year, decision in listed]
    lists = Lists([*lists, lists[0] | {"title": "Brief", "status": "Short Main"}])

    def outcome(title, **fields):
        labelled = lists.label({"title": title, "venue": "neurips", "year": 2024} | fields)
        return (
            FUNNEL.index(labelled)
            if isinstance(labelled, str)
            else (labelled["decision"], labelled.get("implied_reject"))
        )

    assert outcome("WON!") == outcome("Early") == outcome("Late") == outcome("Won", venue="icml") == ("accept", None)
    assert (
        outcome("Too early", venue="NeurIPS 2024")
        == outcome("Too late")
        == outcome("New", found={"pages": 6})
        == ("reject", True)
    )
    assert outcome("Lost") == ("reject", False) and outcome("Won", decision="reject") == ("reject", None)
    assert [
        outcome("Won", venue=None),
        outcome(""),
        outcome("Findings"),
        outcome("Won", latex={"workshop": True}),
        outcome("Brief"),
    ] == [1, 2, 3, 3, 4]
    assert [
        outcome("Won", latex={"references": False}),
        outcome("Won", found={"pages": 5}),
        outcome("New", found={"pages": 31}),
    ] == [5, 6, 6]
    assert outcome(": What a Macro Left") == 2
    assert outcome("Lost", venue="icml") == outcome("New", venue="icml") == outcome("New", latex={"year": 2025}) == 7
    failed = [{"error": {"code": "x"}}, {"error": {"code": "x"}, "decision": "reject"}]
    assert list(label_records(failed, lists, Skipped())) == failed


@needs_tex
@pytest.mark.skipif(os.name != "posix", reason="needs make")
def test_the_arxiv_recipe(bucket, site, tmp_path):
    def paper(number, **options):
        body = f"We add one more {'heuristic' if number % 2 else 'ablation'} to the study. {RESEARCH}"
        return tar(source(f"Orchard \\emph{{Study}} {number}", body=body, seed=number, **{"pages": 6} | options))

    members = {f"2401/2401.{number:05}.gz": paper(number) for number in range(44)}
    odd = [
        paper(50, pages=2),
        paper(51, style="homemade"),
        paper(53, style="icml2024"),
        paper(55, preamble=r"\broken"),
        gzip.compress(b"%auto-ignore"),
    ]
    bucket({"2401": members | {f"2401/2401.9000{number}.gz": content for number, content in enumerate(odd)}})
    rows = [{"title": f"ORCHARD STUDY {number}", "status": "Poster", "track": "main"} for number in range(0, 60, 2)]
    site.pages = {"/nips/nips2024.json": json.dumps(rows)}
    site.faults = {"/nips/nips2024.json": [(429, "", {"Retry-After": 0}), "drop"]}
    settings = [
        "MONTHS=2401",
        "VENUES=neurips",
        f"WORK={tmp_path}",
        f"LIST_FLAGS=--base-url {site.url}",
        "SPLIT_FLAGS=--ratios 10,10,2",
    ]
    assert "Add --yes" in make("arxiv.mk", *settings, status=2).stderr
    told = make("arxiv.mk", "-j2", "YES=1", *settings).stderr
    assert all(
        step in told
        for step in (
            "less 1 without a venue's",
            "less 1 whose venue",
            "less 1 not of 6",
            "22 accepts, 22 implied rejects",
            "Undefined control",
        )
    )
    assert json.loads((tmp_path / "linear-text" / "results.jsonl").read_text())["auc"] == 1
    assert "Nothing to be done" in make("arxiv.mk", *settings).stdout


def test_a_published_corpus_streams_into_records(site, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    Image.new("RGB", (56, 56)).save(page := io.BytesIO(), "PNG")

    def shard(references, **more):
        rows = [
            {
                "paper_id": f"p{number}",
                "content": "# A Title\n\n## Abstract\nWe study it.\n\n" + ("<image> <image>" if more else "Body."),
            }
            | {"label": "Accept", "metadata": '{"conference_year": 2025, "ratings": [3, 8]}', "references": own, **more}
            for number, own in enumerate(references)
        ]
        parquet.write_table(pyarrow.Table.from_pylist(rows), content := io.BytesIO())
        return content.getvalue()

    files = [
        {"type": "file", "path": f"{config}/papers-0.parquet", "size": 9, "oid": "1"} for config in ("arxiv", "iclr")
    ]
    for view, content in (
        ("Text", shard([[["a", "train"]], [["a", "train"], ["b", "test"]], [["b", "val"]], []])),
        ("Vision", shard([[["a", "test"]]], images=[{"bytes": page.getvalue()}] * 2)),
    ):
        site.pages[f"/api/datasets/skonan/PaperScorer-{view}/tree/main"] = files
        site.pages[f"/datasets/skonan/PaperScorer-{view}/resolve/main/iclr/papers-0.parquet"] = content
    site.pages["/datasets/skonan/PaperScorer-Text/resolve/main/manifest.json"] = {
        "keys": {"x": {"release_name": "a", "release_split": "train"}}
    }
    online = {"HF_HUB_OFFLINE": "0", "PYTHONUTF8": "1"}  # a fresh process, which reads the first
    records = run("ps-fetch", "corpus", "ICLR-text", "--base-url", site.url, env=online).records
    assert [record["split"] for record in records] == ["train", "test", "validation"] and "anonymized" not in records[0]
    assert (records[0]["decision"], records[0]["year"], records[0]["title"]) == ("accept", 2025, "A Title")
    assert (records[0]["ratings"], records[0]["rating"]) == ([3, 8], 5.5) and is_from_corpus(records[0])
    assert [record["split"] for record in fetch_corpus("iclr-text", subset="a", **site.options)] == ["train", "train"]
    assert sum(".parquet" in path for path, _ in site.requests) == 1 and not site.authorized
    with pytest.raises(PsError, match="They are a"):
        list(fetch_corpus("iclr-text", subset="c", **site.options))
    (seen,) = fetch_corpus("iclr-vision", tmp_path, **site.options)
    assert [Path(path).read_bytes() for path in seen["pages"]] == [page.getvalue()] * 2 and seen[
        "abstract"
    ] == "We study it."
    assert run("ps-score", save(tmp_path / "seen.jsonl", [seen])).records[0]["model"] == "builtin-abstract"
