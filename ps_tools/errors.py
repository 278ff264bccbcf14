"""The two kinds of expected failure. Any other exception is a bug."""


class PsError(Exception):
    """The work cannot be done. The message names the cause and the remedy."""


class PaperError(PsError):
    """One paper cannot be handled. The others can."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
