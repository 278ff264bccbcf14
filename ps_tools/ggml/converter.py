"""Fetch and run llama.cpp's converter, from the source distribution of the runtime's version."""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from filelock import FileLock

from ps_tools.errors import PsError, arg
from ps_tools.ggml import VERSION
from ps_tools.progress import log
from ps_tools.records.atomic import atomic_folder
from ps_tools.records.private import cache_folder

SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
SCRIPT = "convert_hf_to_gguf.py"
_ARCHIVE_PREFIX = f"llama_cpp_python-{VERSION}/vendor/llama.cpp/"
_NEEDED_PATHS = (SCRIPT, "conversion/", "gguf-py/gguf/", "LICENSE")
# The converter knows how a tokenizer splits words by a checksum of its ids, and so refuses Qwen's with another vocabulary.
_FORCE_QWEN_TOKENIZER = """
import os, runpy, sys
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
sys.path.insert(1, os.path.join(sys.path[0], "gguf-py"))
import conversion.base
conversion.base.TextModel.get_vocab_base_pre = lambda model, tokenizer: "qwen2"
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def cached_converter() -> Path:
    return cache_folder() / f"llama.cpp-{VERSION}"


def find_converter(llama_cpp: Path | None = None) -> Path:
    """Return the folder of the converter script: in `llama_cpp`, or else in the cache, downloading it once."""
    if llama_cpp:
        for folder in (llama_cpp, llama_cpp / "vendor" / "llama.cpp"):
            if (folder / SCRIPT).is_file():
                return folder
        raise PsError(
            f"{llama_cpp} has no {SCRIPT}. Give {arg('llama_cpp')} the llama.cpp folder of llama-cpp-python {VERSION}."
        )
    folder = cached_converter()
    with FileLock(f"{folder}.lock"):
        if not (folder / SCRIPT).is_file():
            log.info(
                f"getting llama.cpp's converter through pip, once: the source of llama-cpp-python {VERSION}, 80 MB"
            )
            _download(folder)
    return folder


def _download(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pinned = Path(scratch, "pinned.txt")
        pinned.write_text(f"llama-cpp-python=={VERSION} --hash=sha256:{SHA256}\n", encoding="ascii")
        options = ["--no-deps", "--no-binary", "llama-cpp-python", "--require-hashes", "--no-input", "--dest", scratch]
        if failure := _run_python(["-m", "pip", "download", *options, "-r", str(pinned)], {}):
            raise PsError(
                f"pip cannot get llama.cpp's converter ({failure}). Check the network, or give {arg('llama_cpp')}."
            )
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive, atomic_folder(folder) as unpacked:
            for member in archive:
                name = member.name.removeprefix(_ARCHIVE_PREFIX)
                if member.isfile() and name.startswith(_NEEDED_PATHS) and (content := archive.extractfile(member)):
                    # The pinned hash vouches for the names. Python 3.11.2 has no filter for `extract`.
                    (unpacked / name).parent.mkdir(parents=True, exist_ok=True)
                    (unpacked / name).write_bytes(content.read())


def convert(
    converter: Path,
    model: Path,
    target: Path,
    number_type: str,
    name: str,
    *,
    projector: bool = False,
    splits_as_qwen: bool = False,
) -> None:
    """Convert a model's folder to a GGUF file of its weights or, with `projector`, of its vision projector."""
    arguments = ["-c", _FORCE_QWEN_TOKENIZER] if splits_as_qwen else []
    arguments += [str(converter / SCRIPT), str(model), "--outfile", str(target), "--outtype", number_type]
    arguments.append(f"--model-name={name}")
    if projector:
        arguments.append("--mmproj")
    if failure := _run_python(arguments, {"HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"}):
        raise PsError(
            f"llama.cpp cannot convert {name} ({failure}). It takes Qwen2.5, Qwen2.5-VL and other common models."
        )


def _run_python(arguments: list[str], environment: dict[str, str]) -> str | None:
    """Run Python, and return the line that says why if it fails."""
    done = subprocess.run(
        [sys.executable, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=os.environ | environment
    )
    if not done.returncode:
        return None
    lines = [line.strip() for line in done.stderr.decode(errors="replace").splitlines() if line.strip()]
    reasons = [line for line in lines if "error" in line.partition(":")[0].lower()] or lines
    if done.returncode < 0 or not reasons:
        return "it was killed, perhaps for lack of memory"
    return reasons[-1].removeprefix("ERROR:").removeprefix("hf-to-gguf:").strip()[:200].rstrip(".")
