"""Wrap openreview-py for a fetch of several days: add timeouts, wait out rate limits, and renew the token."""

import os
import re
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

import jwt
import openreview
import requests
from requests.adapters import HTTPAdapter

from ps_tools.errors import PsError, arg
from ps_tools.records.fields import lookup, parse_number
from ps_tools.retries import TransientError, retry, retry_after, wait

V1_URL, V2_URL = "https://api.openreview.net", "https://api2.openreview.net"
_TIMEOUTS = (20, 180)
_WEEK = 7 * 24 * 3600
_LOGINS_PER_REQUEST = 2
_FILE_ROUTE = re.compile(r"/(?:pdf|attachment)\?")
_CREDENTIALS = "Set OPENREVIEW_USERNAME and OPENREVIEW_PASSWORD, or OPENREVIEW_TOKEN"


class UnavailableError(Exception):
    """OpenReview does not have this, or does not show it to this account."""


class Connection:
    """Clients for both APIs. The login waits for the first request, so a fully cached run needs no account."""

    def __init__(self, base_url: str | None) -> None:
        self._token = os.environ.get("OPENREVIEW_TOKEN", "").strip().removeprefix("Bearer ")
        if not (self._token.isascii() and self._token.isprintable()):
            raise PsError("OPENREVIEW_TOKEN holds characters that no token has. Set it again.")
        urls = [
            (base_url or os.environ.get(name) or url).rstrip("/")
            for name, url in (("OPENREVIEW_API_BASEURL", V1_URL), ("OPENREVIEW_API_BASEURL_V2", V2_URL))
        ]
        try:
            # Without some token, each client would log in by itself, with no timeout.
            self.v1: Any = openreview.Client(urls[0], token="none")
            self.v2: Any = openreview.api.OpenReviewClient(urls[1], token="none")
        except openreview.OpenReviewException:
            raise PsError(f"OpenReview's own hosts need no {arg('base_url')}. Leave it out.") from None
        for client in (self.v1, self.v2):
            client.session.adapters.clear()
            for scheme in ("https://", "http://"):
                client.session.mount(scheme, _RetryingAdapter(self._send))

    def ask(self, request: Callable[[], Any]) -> Any:
        """Call `request`, and turn the client's errors into `PsError`."""
        try:
            return request()
        except openreview.OpenReviewException as error:
            raise PsError(f"OpenReview refuses the request: {_message(error)}.") from None
        except (requests.RequestException, KeyError) as error:
            raise PsError(
                f"OpenReview's answer cannot be used ({type(error).__name__}). Check {arg('base_url')}, or try later."
            ) from None

    def edit_pdf(self, edit_id: str) -> bytes:
        """Download the PDF of a note's edit. The client has no method for this route."""
        response = self.v2.session.get(
            f"{self.v2.baseurl}/notes/edits/attachment", params={"id": edit_id, "name": "pdf"}, headers=self.v2.headers
        )
        response.raise_for_status()
        return bytes(response.content)

    def _log_in(self) -> None:
        username, password = os.environ.get("OPENREVIEW_USERNAME"), os.environ.get("OPENREVIEW_PASSWORD")
        if not username or not password:
            raise PsError(
                f"OpenReview {'no longer takes the token' if self._token else 'needs a login'}. {_CREDENTIALS}."
            )
        try:
            self._token = str(self.v2.login_user(username, password, expiresIn=_WEEK)["token"])
        except openreview.MfaRequiredException:
            raise PsError(
                "this OpenReview account asks for a second factor. Run this in a terminal, or set OPENREVIEW_TOKEN."
            ) from None
        except openreview.OpenReviewException as error:
            raise PsError(
                f"OpenReview refuses the login: {_message(error)}. Check OPENREVIEW_USERNAME and OPENREVIEW_PASSWORD."
            ) from None

    def _send(self, request: requests.PreparedRequest, send: Callable[[], requests.Response]) -> requests.Response:
        # Counted over all tries, since the logins have a limit of their own.
        return retry(partial(self._send_logged_in, request, send, iter(range(_LOGINS_PER_REQUEST))))

    def _send_logged_in(
        self, request: requests.PreparedRequest, send: Callable[[], requests.Response], logins: Iterator[int]
    ) -> requests.Response:
        is_login = request.method == "POST"
        while True:
            request.headers.pop("Authorization", None)
            if not is_login:
                if not self._token:
                    self._log_in()
                if str(request.url).startswith((self.v1.baseurl, self.v2.baseurl)):
                    request.headers["Authorization"] = f"Bearer {self._token}"
            try:
                response = send()
                start = response.content[:1024].lstrip().lower()
            except requests.RequestException as error:
                raise TransientError(f"no answer from OpenReview ({type(error).__name__})") from None
            status = response.status_code
            is_challenge = b"challengerequired" in start or (status in (200, 403) and start.startswith(b"<"))
            # An expired token can look like none at all, and then meets the challenge or a plain refusal.
            is_guest = (
                is_challenge
                or status == 401
                or b"tokenexpired" in start
                or (status == 403 and _has_expired(self._token))
            )
            if status == 429:
                wait(_seconds_to_wait(response), "OpenReview's limit is reached")
            elif is_guest and status < 500 and not is_login and next(logins, None) is not None:
                self._log_in()
            elif status >= 500 or is_challenge:
                answer = "a page that challenges browsers" if is_challenge else f"status {status}"
                raise TransientError(f"OpenReview answers with {answer}")
            elif not is_login and (
                status in (403, 404) or (status in (400, 410) and _FILE_ROUTE.search(request.path_url))
            ):
                raise UnavailableError(f"status {status}")
            else:
                return response


class _RetryingAdapter(HTTPAdapter):
    """A replacement for the client's adapter, whose retries print to stdout and give up within five minutes."""

    def __init__(
        self, around: Callable[[requests.PreparedRequest, Callable[[], requests.Response]], requests.Response]
    ) -> None:
        super().__init__()
        self._around = around

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        plain: Callable[..., requests.Response] = super().send
        return self._around(request, lambda: plain(request, *arguments, **options | {"timeout": _TIMEOUTS}))


def _has_expired(token: str) -> bool:
    """Return whether a token has expired, or will within five minutes, since the local clock may be off."""
    try:
        expiry = parse_number(jwt.decode(token, options={"verify_signature": False}).get("exp"))
    except jwt.InvalidTokenError:
        return False
    return expiry is not None and expiry < time.time() + 300


def _message(error: Exception) -> str:
    details = error.args[0] if error.args else ""
    return " ".join(str(details.get("message") if isinstance(details, dict) else details).split())[:200].rstrip(".")


def _seconds_to_wait(response: requests.Response) -> float:
    """Read how long to wait from a rate-limited response's headers or body, since the limits keep changing."""
    seconds = [retry_after(response.headers)]
    if (moment := parse_number(response.headers.get("x-ratelimit-reset"))) is not None:
        seconds.append(moment - time.time())
    try:
        seconds.append(datetime.fromisoformat(lookup(response.json(), "details.resetTime")).timestamp() - time.time())
    except (ValueError, TypeError, AttributeError):
        seconds.append(60)
    return min(max(next(delay for delay in seconds if delay is not None), 0), 3600) + 1
