"""Fetch the published PaperScorer data sets as records, with one shard on disk at a time, as `ps-fetch corpus` does."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from ps_tools.errors import PsError, arg
from ps_tools.extras import require_extra
from ps_tools.hub_errors import explain_hub_errors
from ps_tools.options.declaring import Option, operand
from ps_tools.options.shared import MirrorUrl, OutDir
from ps_tools.options.values import count
from ps_tools.papers.marks import mark_clean, mark_from_corpus
from ps_tools.papers.structure.markdown_writing import title_and_abstract
from ps_tools.progress import counted, log
from ps_tools.records.atomic import atomic_file, scratch_beside
from ps_tools.records.fields import Record, listed, parse_decision, parse_number, year_of
from ps_tools.records.labels import Skipped
from ps_tools.records.reading import Reader
from ps_tools.records.results import fetches_records
from ps_tools.records.writing import save_records
from ps_tools.sources import folder_for
from ps_tools.sources.arxiv_client import year_submitted

CORPORA = {
    f"{name}-{view}": (f"skonan/PaperScorer-{view.title()}", config)
    for name, config in (("iclr", "openreview-iclr"), ("arxiv", "arxiv"))
    for view in ("text", "vision")
}
# Where subsets disagree about a paper, it goes where it can do no harm.
_SAFEST_FIRST = ("test", "validation", "train")


@fetches_records
def fetch_corpus(
    name: Annotated[str, operand("iclr-text, iclr-vision, arxiv-text or arxiv-vision.")],
    out_dir: OutDir = None,
    *,
    subset: Annotated[
        str | None, Option("Fetch only this subset of the corpus's manifest, with its own splits.", metavar="NAME")
    ] = None,
    limit: Annotated[int | None, Option("Stop after this many papers.", count())] = None,
    base_url: MirrorUrl = None,
) -> Iterator[Record]:
    """Fetch a published PaperScorer corpus, with its splits."""
    if name.lower() not in CORPORA:
        raise PsError(f"no corpus {name!r}. They are {', '.join(CORPORA)}.")
    require_extra("fetch", "ps-fetch corpus")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import HfApi

    # The user's token is for the hub alone.
    hub = HfApi(base_url.rstrip("/"), token=False) if base_url else HfApi()
    return islice(_papers(hub, name.lower(), folder_for(out_dir, name.lower()), subset), limit)


def _papers(hub: Any, name: str, folder: Path, subset: str | None) -> Iterator[Record]:
    repository, config = CORPORA[name]
    if subset:
        _check_subset(hub, subset, folder)
    shards = _shards(hub, repository, config)
    log.info(f"{name}: {len(shards):,} shards, {sum(shard.size for shard in shards) / 1e9:,.1f} GB")
    skipped = Skipped()
    for shard in counted(shards, "Fetching", len(shards)):
        place = folder / hashlib.sha256(json.dumps([shard.path, shard.blob_id]).encode()).hexdigest()[:16]
        if not (converted := place / "records.jsonl.gz").is_file():
            with _downloaded(hub, repository, shard.path, place) as file:
                save_records(_converted(file, shard.path, config, place), converted)
        for record in Reader(strict=True).read([converted]):
            splits = {split for subset_name, split in record["subsets"] if subset in (None, subset_name)}
            if split := next((split for split in _SAFEST_FIRST if split in splits), None):
                # There is no PDF to draw pages from, so the publishers' whitening is trusted.
                marked = mark_from_corpus(mark_clean(record, ["pages"]) if "pages" in record else record)
                yield marked | _from_metadata(record["metadata"]) | {"split": split}
            else:
                skipped.add("outside the subset" if subset else "in no split")
    skipped.report()


@contextmanager
def _downloaded(hub: Any, repository: str, name: str, folder: Path) -> Iterator[Path]:
    with scratch_beside(folder / "download", Path.mkdir) as scratch:
        with explain_hub_errors(f"get {name} of {repository}", f"the network and {arg('base_url')}"):
            file = hub.hf_hub_download(repository, name, repo_type="dataset", local_dir=scratch)
        yield Path(file)


def _check_subset(hub: Any, subset: str, folder: Path) -> None:
    try:
        with _downloaded(hub, CORPORA["iclr-text"][0], "manifest.json", folder) as file:
            keys = json.loads(file.read_bytes())["keys"]
        names = sorted({entry["release_name"] for entry in (keys.values() if isinstance(keys, dict) else keys)})
    except (ValueError, KeyError, TypeError):
        raise PsError(f"the corpus's manifest cannot be read. Leave out {arg('subset')}.") from None
    if subset not in names:
        raise PsError(f"no subset {subset!r}. They are {', '.join(names)}.")


def _shards(hub: Any, repository: str, config: str) -> list[Any]:
    with explain_hub_errors(f"get the files of {repository}", f"the network and {arg('base_url')}"):
        files = list(hub.list_repo_tree(repository, recursive=True, repo_type="dataset"))
    shard = re.compile(rf"(?:^|/)(?:{config}|{config.removeprefix('openreview-')})(?=[/._-]).*\.parquet$")
    shards = [file for file in files if shard.search(file.path) and (config == "arxiv" or "arxiv" not in file.path)]
    if not shards:
        raise PsError(f"the hub lists no Parquet files for {config} in {repository}. Check {arg('base_url')}.")
    return sorted(shards, key=lambda file: file.path)


def _converted(file: Path, name: str, config: str, folder: Path) -> Iterator[Record]:
    import pyarrow
    from pyarrow import parquet

    try:
        batches = parquet.ParquetFile(file).iter_batches(batch_size=16)
        for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            yield _record(row, config, folder / f"{number:06}")
    except (pyarrow.ArrowException, KeyError, ValueError, TypeError) as error:
        raise PsError(
            f"{name} is not in the published corpus's format ({error!r}). Try again, or report this."
        ) from None


def _record(row: Record, config: str, folder: Path) -> Record:
    metadata = dict(json.loads(row["metadata"] or "{}"))
    content = row["content"].lstrip("\n")
    title, abstract = title_and_abstract(content.replace("<image>", "").strip())
    accepted = parse_decision(row["label"])
    decision = "accept" if accepted else "reject"
    record = {
        "id": str(row["paper_id"]),
        "title": title,
        "venue": "ICLR" if config != "arxiv" else metadata.get("venue") or metadata.get("conference"),
        "year": year_of(metadata) or year_submitted(str(row["paper_id"])),
        "decision": None if accepted is None else decision,
        "subsets": [[name, _split(split)] for name, split in row["references"] or []],
        "metadata": metadata,
    }
    record = {name: value for name, value in record.items() if value is not None}
    if not row.get("images"):
        return record | {"text": content}
    pages = []
    for number, image in enumerate(row["images"], 1):
        data = image["bytes"] if isinstance(image, dict) else image
        pages.append(path := folder / f"page-{number:03}.{'png' if data.startswith(bytes([0x89])) else 'jpg'}")
        with atomic_file(path) as file:
            file.write(data)
    return record | {"abstract": abstract, "pages": list(map(str, pages))}


def _from_metadata(metadata: Record) -> Record:
    year = year_of({"year": metadata.get("conference_year")})
    ratings = [number for number in map(parse_number, listed(metadata, "ratings")) if number is not None]
    return ({"year": year} if year else {}) | ({"ratings": ratings, "rating": fmean(ratings)} if ratings else {})


def _split(typed: str) -> str:
    return "validation" if typed.lower() in ("val", "valid", "dev") else typed.lower()
