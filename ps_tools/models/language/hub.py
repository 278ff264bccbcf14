"""Find a model's folder from what the user typed, and download it from the hub if need be."""

import hashlib
import json
import os
import re
from pathlib import Path

from filelock import FileLock

from ps_tools.errors import PsError
from ps_tools.hub_errors import explain_hub_errors, hub_answer
from ps_tools.models.card import CARD_FILE
from ps_tools.models.language.published import published_as
from ps_tools.progress import alert, format_duration
from ps_tools.records.atomic import require_disk

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_CONFIGS = ("config.json", "adapter_config.json")
_DESCRIPTIONS = (
    *(CARD_FILE, "generation_config.json", "model.safetensors.index.json", "chat_template.jinja", "chat_template.json"),
    *("tokenizer.json", "tokenizer_config.json", "tokenizer.model", "vocab.json", "vocab.txt", "merges.txt"),
    *("special_tokens_map.json", "added_tokens.json"),
    *("preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json"),
)


def is_hub_name(model: str) -> bool:
    """Tell a hub name from what may be a mistyped path, which is not sent to the hub."""
    return bool(_HUB_NAME.fullmatch(model)) and not Path(model).parent.exists()


def hub_name(model: str) -> str | None:
    """Return the model's name on the hub, or None for a folder."""
    if Path(model).is_dir():
        return None
    if published := published_as(model):
        return published.hub_name
    if is_hub_name(model):
        return model
    raise PsError(
        f"no model {model!r}. Give a model's folder, a .gguf file, a hub name such as Qwen/Qwen2.5-3B-Instruct, "
        "or a name from ps-score --list-models."
    )


def weight_files(folder: Path) -> list[Path]:
    """List the weight files that the model's descriptions name, whether or not they exist."""
    if (folder / "adapter_config.json").is_file():
        return [folder / "adapter_model.safetensors"]
    whole, index = folder / "model.safetensors", folder / "model.safetensors.index.json"
    if whole.is_file() or not index.is_file():
        return [whole]
    try:
        return sorted({folder / Path(name).name for name in json.loads(index.read_bytes())["weight_map"].values()})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise PsError(f"{index} is damaged. Copy or download the model again.") from None


def fetch(model: str, *, weights: bool, revision: str | None = None) -> Path:
    """Return the model's folder. From the hub come only safetensors and their descriptions: no pickle and no code.

    Once a model is whole on this machine, the network is not asked about it again.
    """
    name = hub_name(model)
    if name is None:
        return Path(model)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    for description in _CONFIGS:
        cached = try_to_load_from_cache(name, description, revision=revision)
        if isinstance(cached, str) and all(path.is_file() for path in weight_files(Path(cached).parent)):
            return Path(cached).parent
    with explain_hub_errors(f"get {name} from the hub"):
        folder = _download_descriptions(name, revision)
        if weights:
            _download_weights(name, folder)
    return folder


def _download_descriptions(name: str, revision: str | None) -> Path:
    """Download the small files of one commit by name, since not every mirror lists a model's files."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    folder = None
    for description in (*_CONFIGS, *_DESCRIPTIONS):
        try:
            folder = Path(hf_hub_download(name, description, revision=folder.name if folder else revision)).parent
        except EntryNotFoundError as error:
            # The same error stands for a network that is down.
            if hub_answer(error)[0] != 404:
                raise
    if folder is None:
        raise PsError(f"the hub has no config.json for {name}. Check the name, or give a folder.")
    return folder


def _download_weights(name: str, folder: Path) -> None:
    """Download the missing weights, and resume a broken file, which the hub's client would start again."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    parts = folder.parents[1] / "parts" / folder.name
    parts.mkdir(parents=True, exist_ok=True)
    with FileLock(parts / "lock"):
        urls = {
            path: hf_hub_url(name, path.name, revision=folder.name)
            for path in weight_files(folder)
            if not path.is_file()
        }
        try:
            metadata = {path: get_hf_file_metadata(url) for path, url in urls.items()}
        except EntryNotFoundError:
            raise PsError(
                f"{name} has no .safetensors weights, and pickled ones are never loaded. Convert them."
            ) from None
        bytes_left = sum(entry.size or 0 for entry in metadata.values()) - sum(
            part.stat().st_size for part in parts.iterdir()
        )
        if urls:
            require_disk(folder, bytes_left, f"the weights of {name}")
            alert(
                f"downloading {bytes_left / 1e9:.1f} GB of {name}, once: {format_duration(bytes_left * 8 / 1e8)} at 100 Mbit/s. "
                "If it breaks off, the same command resumes"
            )
        for path, url in urls.items():
            part, size, digest = parts / path.name, metadata[path].size, metadata[path].etag or ""
            with part.open("ab") as file:
                http_get(url, file, resume_size=file.tell(), headers=build_hf_headers(), expected_size=size)
            with part.open("rb") as file:
                is_damaged = len(digest) == 64 and hashlib.file_digest(file, "sha256").hexdigest() != digest
            if is_damaged:
                part.unlink()
                raise PsError(f"{path.name} of {name} arrived damaged. Run the same command again.")
            part.replace(path)
