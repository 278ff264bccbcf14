"""Error messages for failed downloads from the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager

from ps_tools.errors import PsError, first_line

_TOKEN_REMEDY = "set HF_TOKEN to an access token"


@contextmanager
def explain_hub_errors(action: str, suspects: str = "the name and the network") -> Iterator[None]:
    """Turn any failure into "cannot `action`", with the remedy that fits the hub's answer, or else `suspects` to check."""
    try:
        yield
    except PsError:
        raise
    except Exception as error:  # the hub's client raises those of whichever HTTP library it uses
        status, code = hub_answer(error)
        if code == "GatedRepo":
            remedy = f"It is gated: ask for access on its page on the hub, and {_TOKEN_REMEDY} of that account"
        elif status in (401, 403):
            remedy = f"Check the name. If it is private or gated, {_TOKEN_REMEDY} that may read it"
        else:
            remedy = f"Check {suspects}; the same command resumes"
        raise PsError(f"cannot {action} ({first_line(error)}). {remedy}.") from None


def hub_answer(error: BaseException | None) -> tuple[int | None, str | None]:
    """Return the HTTP status and the hub's error code behind an exception, which libraries wrap in their own."""
    while error is not None:
        if (response := getattr(error, "response", None)) is not None:
            return response.status_code, response.headers.get("X-Error-Code")
        error = error.__cause__
    return None, None
