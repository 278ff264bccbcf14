"""llama.cpp in a child process: its crashes become errors, its logging is silent, and Ctrl-C stops it at once."""

import weakref
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ps_tools.errors import PaperError, PsError
from ps_tools.extras import require_extra
from ps_tools.ggml import VERSION
from ps_tools.ggml.file_format import check_gguf
from ps_tools.parallel.mapping import usable_cores
from ps_tools.parallel.workers import Worker
from ps_tools.records.fields import Record

_TOKENS_PER_CALL = 512
_CALL_TIMEOUT_SECONDS = 86_400.0


def require_runtime(purpose: str) -> None:
    """Raise unless exactly the supported version of llama-cpp-python is installed."""
    require_extra("gguf", purpose)
    if (found := version("llama-cpp-python")) != VERSION:
        raise PsError(
            f"{purpose} needs llama-cpp-python {VERSION}, not {found}: pip install llama-cpp-python=={VERSION}"
        )


def default_threads() -> int:
    """Return the number of usable physical cores, since a core's second thread only slows arithmetic down."""
    import psutil

    return min(usable_cores(), psutil.cpu_count(logical=False) or usable_cores())


class LoadError(PsError):
    """An error raised when llama.cpp cannot load a model."""

    code = "cannot_load"

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"llama.cpp cannot load {self.path} ({self.cause}). Copy or export it again."


class Engine:
    """A proxy for a `native.Runtime` in a child process. The model loads once, and again only after a crash."""

    def __init__(self, path: Path, *, threads: int | None = None, use_gpu: bool = True) -> None:
        check_gguf(path)
        require_runtime(f"the model {path}")
        self._model = (str(path), threads or default_threads(), use_gpu)
        self._worker = Worker()
        self.close = weakref.finalize(self, self._worker.retire)
        try:
            self.context_limit: int = self.call("context_limit")
        except PaperError as error:
            cause = "it is damaged, or memory ran out" if error.code == "crashed" else error.cause
            raise LoadError(path, cause) from None

    def call(self, method: str, *arguments: object) -> Any:
        """Call a method of the runtime, and return its result."""
        return _in_child(self._worker, {"model": self._model, "method": method, "arguments": arguments})

    def feed(self, ids: Sequence[int], fed: Callable[[int], None] | None = None) -> None:
        """Run tokens through the model in pieces, and call `fed` with the length of each finished piece."""
        for start in range(0, len(ids), _TOKENS_PER_CALL):
            self.call("feed", piece := ids[start : start + _TOKENS_PER_CALL])
            if fed:
                fed(len(piece))


def quantize(source: Path, target: Path, quant: str) -> None:
    worker = Worker()
    try:
        _in_child(worker, {"method": "quantize", "arguments": (str(source), str(target), quant, default_threads())})
    finally:
        worker.retire()


def _in_child(worker: Worker, request: Record) -> Any:
    try:
        return worker.run(_serve, request, _CALL_TIMEOUT_SECONDS)["result"]
    except PaperError as error:
        if error.code != "crashed":
            raise
        raise PaperError("crashed", "llama.cpp stopped, from lack of memory or a damaged model file") from None


def _serve(request: Record) -> Record:
    from ps_tools.ggml import native

    owner = _runtime(*request["model"]) if "model" in request else native
    return {"result": getattr(owner, request["method"])(*request["arguments"])}


@cache
def _runtime(path: str, threads: int, use_gpu: bool) -> object:
    from ps_tools.ggml.native import Runtime

    return Runtime(path, threads, use_gpu)
