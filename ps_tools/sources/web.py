"""Patient GET requests, for the sources that need no client of their own."""

import io
from collections.abc import Mapping
from typing import BinaryIO

import httpx

from ps_tools import __version__
from ps_tools.errors import PsError
from ps_tools.records.fields import parse_number
from ps_tools.sources.monitor import Monitor

_LIMIT_WAIT = 30.0


class NotFoundError(PsError):
    """The server has no such thing."""


class Web:
    def __init__(self, monitor: Monitor, pace: float = 0) -> None:
        """`pace` is the fewest seconds before a request is repeated."""
        self._monitor, self._pace = monitor, pace
        agent = {"User-Agent": f"ps-tools/{__version__}"}
        self._http = httpx.Client(headers=agent, timeout=httpx.Timeout(120, connect=20), follow_redirects=True)

    def close(self) -> None:
        self._http.close()

    def get(self, url: str, params: Mapping[str, str | int] | None = None, *, limit: int = 500 * 10**6) -> bytes:
        content = io.BytesIO()
        self.download(url, content, params, limit=limit)
        return content.getvalue()

    def download(
        self, url: str, file: BinaryIO, params: Mapping[str, str | int] | None = None, *, limit: int
    ) -> httpx.Response:
        faults = 0
        while True:
            file.seek(0)
            file.truncate()
            try:
                with self._http.stream("GET", url, params=params) as response:
                    for chunk in response.iter_bytes() if response.is_success else ():
                        if file.write(chunk) and file.tell() > limit:
                            raise PsError(f"{url} is over {limit / 1e6:,.0f} MB, which is more than it can rightly be.")
            except (httpx.InvalidURL, httpx.UnsupportedProtocol):
                raise PsError(f"{url} is no address. --base-url must be one such as http://localhost:8000.") from None
            except httpx.HTTPError as error:
                faults += 1
                self._monitor.back_off(faults, f"no answer from {httpx.URL(url).host} ({type(error).__name__})")
                self._monitor.wait(self._pace, "")
                continue
            status, host = response.status_code, response.url.host
            if response.is_success:
                return response
            if status in (404, 410):
                raise NotFoundError(f"{url} was not found.")
            if status != 429 and status < 500:
                raise PsError(
                    f"{host} refuses {response.url.path} with status {status}. Nothing more is asked of it: try again later."
                )
            faults += 1
            asked = parse_number(response.headers.get("Retry-After"))
            self._monitor.back_off(faults, f"{host} answers with status {status}")
            self._monitor.wait(
                max(self._pace, _LIMIT_WAIT * (status == 429) if asked is None else asked), f"{host} asks for a pause"
            )
