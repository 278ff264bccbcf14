"""Fetch whole months from arXiv's requester-pays bucket, as `ps-fetch arxiv-bulk` does."""

import hashlib
import re
import shutil
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any
from xml.etree import ElementTree

from ps_tools.errors import PsError, arg
from ps_tools.extras import require_extra
from ps_tools.options.declaring import Option
from ps_tools.options.shared import MirrorUrl, OutDir
from ps_tools.progress import log, step
from ps_tools.records.atomic import atomic_folder, require_disk
from ps_tools.records.fields import Record, fail
from ps_tools.records.results import fetches_records
from ps_tools.retries import TransientError, retry
from ps_tools.sources import folder_for
from ps_tools.sources.arxiv_client import full_year, is_stub, withdrawn

BUCKET, DOLLARS_A_GIGABYTE = "arxiv", 0.09
_MEMBER = re.compile(r"(?:(\d{4}\.\d{4,5})|([a-z-]+)(\d{7}))(?:v\d+)?\.(?:gz|pdf)")
_MONTH = re.compile(r"(?:(\d{4})[-/.]?|(\d\d))(0[1-9]|1[0-2])|(\d{4})[-/.]([1-9])")
_STUB_BYTES = 400


def parse_month(typed: str) -> tuple[int, int]:
    """Parse 2024-01, or 2401 as arXiv writes it, into a year and a month."""
    if not (found := _MONTH.fullmatch(typed.strip())):
        raise PsError(f"{typed!r} is no month. Give {arg('months')} as 2024-01..2024-03, or as 2401..2403.")
    short = int(found[2] or 0)
    return int(found[1] or found[4] or 0) or full_year(short), int(found[3] or found[5])


@dataclass(frozen=True)
class Tar:
    key: str
    month: tuple[int, int]
    size: int
    md5: str


@fetches_records
def fetch_arxiv_bulk(
    months: Annotated[str, Option("The months to fetch, as in 2024-01..2024-03, or one month.", metavar="A..B")],
    out_dir: OutDir = None,
    *,
    pdf: Annotated[bool, Option("Fetch the PDFs in the place of the sources.")] = False,
    yes: Annotated[bool, Option("Agree to the cost. Without this, the cost is stated and nothing is fetched.")] = False,
    base_url: MirrorUrl = None,
) -> Iterator[Record]:
    """Fetch whole months of sources from arXiv's S3 bucket, billed to your AWS account."""
    bulk = Bulk(months, out_dir, kind="pdf" if pdf else "src", base_url=base_url)
    if bulk.missing and not yes:
        raise PsError(f"{bulk.quote()}. Add {arg('yes', True)} to go ahead.")
    log.info(bulk.quote())
    return bulk.records()


class Bulk:
    """The tars of a range of months in arXiv's bucket."""

    def __init__(
        self,
        months: str,
        out_dir: str | Path | None = None,
        *,
        kind: str = "src",
        base_url: str | None = None,
    ) -> None:
        """Read the manifest, and fetch nothing else. `kind` is `src` or `pdf`."""
        first, _, last = months.partition("..")
        start, end = parse_month(first), parse_month(last or first)
        require_extra("fetch", "ps-fetch arxiv-bulk")
        import boto3
        from botocore.config import Config

        self._folder = folder_for(out_dir, "arxiv-bulk", make=False)
        config = Config(connect_timeout=20, read_timeout=120, retries={"total_max_attempts": 1})
        try:
            self._s3: Any = boto3.session.Session().client(
                "s3", region_name="us-east-1", endpoint_url=base_url, config=config
            )
        except Exception as error:  # a bad profile or address raises errors of several families
            raise PsError(f"cannot set up AWS ({error}). Check your AWS settings and {arg('base_url')}.") from None
        listed = self._manifest(kind)
        self.tars = sorted((tar for tar in listed if start <= tar.month <= end), key=lambda tar: (tar.month, tar.key))
        if not self.tars:
            available = sorted(f"{tar.month[0]}-{tar.month[1]:02}" for tar in listed) or ["none"]
            raise PsError(f"arXiv's bucket has nothing for {months}. Its months are {available[0]}..{available[-1]}.")
        self.missing = [tar for tar in self.tars if not self._place(tar).is_dir()]

    def _manifest(self, kind: str) -> list[Tar]:
        reader = _Download(self._s3, f"{kind}/arXiv_{kind}_manifest.xml")
        try:
            root = ElementTree.fromstring(b"".join(iter(lambda: reader.read(2**20), b"")))
            fields = ({child.tag: (child.text or "").strip() for child in file} for file in root.iter("file"))
            return [
                Tar(entry["filename"], parse_month(entry["yymm"]), int(entry["size"]), entry["md5sum"].lower())
                for entry in fields
            ]
        except (ElementTree.ParseError, KeyError, ValueError) as error:
            raise PsError(f"arXiv's manifest cannot be read ({error!r}). Try again later.") from None

    def _place(self, tar: Tar) -> Path:
        # arXiv sometimes builds an old tar anew.
        return self._folder / re.sub(r"[^\w-]", "_", f"{PurePosixPath(tar.key).stem}-{tar.md5[:8]}")

    def quote(self) -> str:
        """Describe the size and price of the tars that are still to fetch."""
        gigabytes = sum(tar.size for tar in self.missing) / 1e9
        return (
            f"{len(self.missing):,} of {len(self.tars):,} tars are still to fetch: {gigabytes:,.2f} GB, about "
            f"${gigabytes * DOLLARS_A_GIGABYTE:,.2f} on your AWS account (free inside us-east-1)"
        )

    def records(self) -> Iterator[Record]:
        """Download the missing tars, which costs money, and yield a record for each paper."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        require_disk(self._folder, sum(tar.size for tar in self.missing), "the papers")
        for done, tar in enumerate(self.tars, 1):
            if not self._place(tar).is_dir():
                self._unpack(tar)
            for path in sorted(self._place(tar).iterdir()):
                if found := _MEMBER.fullmatch(path.name):
                    record = {"id": found[1] or f"{found[2]}/{found[3]}", "year": tar.month[0]}
                    if path.stat().st_size < _STUB_BYTES and is_stub(path.read_bytes()):
                        yield fail(record, "fetch", withdrawn(str(record["id"])))
                    else:
                        yield record | {"pdf" if path.suffix == ".pdf" else "source": str(path)}
            step("Fetching", done, len(self.tars))

    def _unpack(self, tar: Tar) -> None:
        """Unpack a tar as it downloads, without storing it. Its papers appear only once its MD5 is checked."""
        download: Any = _Download(self._s3, tar.key)
        damaged = PsError(
            f"{tar.key} does not have the MD5 that the manifest gives. arXiv may be rebuilding it: try again later."
        )
        with atomic_folder(self._place(tar)) as folder:
            try:
                with tarfile.open(fileobj=download, mode="r|", bufsize=2**20) as archive:
                    for member in archive:
                        name = PurePosixPath(member.name).name
                        # Not by `extract`, which has no filter in Python 3.11.2.
                        if member.isreg() and _MEMBER.fullmatch(name) and (content := archive.extractfile(member)):
                            with (folder / name).open("wb") as file:
                                shutil.copyfileobj(content, file)
            except tarfile.TarError:
                raise damaged from None
            while download.read(2**20):
                pass
            if download.md5.hexdigest() != tar.md5:
                raise damaged


class _Download:
    """An S3 object as a stream that resumes after a dropped connection, so that no byte is paid for twice."""

    def __init__(self, s3: Any, key: str) -> None:
        self._s3 = s3
        self._key = key
        self._body: Any = None
        self._read, self.md5 = 0, hashlib.md5(usedforsecurity=False)

    def read(self, count: int) -> bytes:
        return retry(lambda: self._read_on(count))

    def _read_on(self, count: int) -> bytes:
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, PartialCredentialsError
        from urllib3.exceptions import HTTPError

        try:
            if self._body is None:
                rest = {"Range": f"bytes={self._read}-"} if self._read else {}
                self._body = self._s3.get_object(Bucket=BUCKET, Key=self._key, RequestPayer="requester", **rest)["Body"]
            chunk: bytes = self._body.read(count)
            self._read += len(chunk)
            self.md5.update(chunk)
            return chunk
        except (NoCredentialsError, PartialCredentialsError):
            raise PsError(
                "arXiv's bucket needs an AWS account to bill. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            ) from None
        except ClientError as error:
            problem = f"S3 answers {error.response['Error'].get('Code')} for {self._key}"
            if error.response["ResponseMetadata"].get("HTTPStatusCode", 500) < 500:
                raise PsError(f"{problem}. Check that your AWS credentials are current and may read S3.") from None
        except (BotoCoreError, HTTPError) as error:
            problem = f"no answer from S3 ({type(error).__name__})"
        self._body = None
        raise TransientError(problem)
