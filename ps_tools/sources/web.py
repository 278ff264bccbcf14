"""Send GET requests with retries, for the sources that need no client of their own."""

import io
from collections.abc import Collection, Mapping

from ps_tools import __version__
from ps_tools.errors import PsError, arg
from ps_tools.retries import TransientError, retry, retry_after

_LIMIT_WAIT = 30.0


class NotFoundError(PsError):
    """The server has no such thing."""

    code = "not_found"


class Web:
    def __init__(self, pace: float = 0, busy: Collection[int] = ()) -> None:
        """Open a client. `pace` is the fewest seconds before a retry, and `busy` the statuses that mean the same as 429."""
        import httpx

        self._busy = {429, *busy}
        self._pace = pace
        agent = {"User-Agent": f"ps-tools/{__version__}"}
        self._http = httpx.Client(headers=agent, timeout=httpx.Timeout(120, connect=20), follow_redirects=True)

    def close(self) -> None:
        self._http.close()

    def get(self, url: str, params: Mapping[str, str | int] | None = None, *, limit: int = 500 * 10**6) -> bytes:
        return retry(lambda: self._get(url, params, limit))

    def _get(self, url: str, params: Mapping[str, str | int] | None, limit: int) -> bytes:
        import httpx

        content = io.BytesIO()
        try:
            with self._http.stream("GET", url, params=params) as response:
                for chunk in response.iter_bytes() if response.is_success else ():
                    if content.write(chunk) and content.tell() > limit:
                        raise PsError(f"{url} is over {limit / 1e6:,.0f} MB, which is more than it can rightly be.")
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise PsError(
                f"{url} is no address. {arg('base_url')} must be one such as http://localhost:8000."
            ) from None
        except httpx.HTTPError as error:
            raise TransientError(f"no answer from {httpx.URL(url).host} ({type(error).__name__})", self._pace) from None
        status, host = response.status_code, response.url.host
        if response.is_success:
            return content.getvalue()
        if status in (404, 410):
            raise NotFoundError(f"{url} was not found.")
        if status not in self._busy and status < 500:
            raise PsError(
                f"{host} refuses {response.url.path} with status {status}. Nothing more is asked of it: try again later."
            )
        if (pause := retry_after(response.headers)) is None:
            pause = _LIMIT_WAIT if status in self._busy else 0
        raise TransientError(f"{host} answers with status {status}", max(self._pace, pause))
