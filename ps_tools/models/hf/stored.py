"""Read a model's weights from its safetensors files, a few at a time."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from ps_tools.errors import PsError, first_line
from ps_tools.models.language.hub import weight_files


def short_name(name: str) -> str:
    """Strip the prefixes from a weight's name, since versions of transformers nest the decoder differently."""
    return re.sub(r"^(?:(?:model|language_model|text_model)\.)+", "", name)


class StoredWeights:
    """An index of the weights in a model's files, checked against the shapes that the model needs."""

    def __init__(self, name: str, folder: Path, skeleton: Any) -> None:
        self._name = name
        self._places: dict[str, tuple[Path, str]] = {}
        shapes = {}
        for path in weight_files(folder):
            with self._opened(path) as file:
                for key in file.keys():  # noqa: SIM118
                    self._places[short_name(key)] = path, key
                    shapes[short_name(key)] = file.get_slice(key).get_shape()
        wanted = {short_name(key): list(weights.shape) for key, weights in skeleton.named_parameters()}
        if missing := sorted(key for key in wanted if shapes.get(key) != wanted[key]):
            raise PsError(f"{name} lacks {len(missing)} weights, such as {missing[0]}. Copy or download it again.")
        # transformers, too, prefers a head that is stored to a tied one.
        self._places.setdefault("lm_head.weight", self._places["embed_tokens.weight"])

    @contextmanager
    def _opened(self, path: Path) -> Iterator[Any]:
        """Open a weights file. Keep it open briefly: all that is read of a mapped file counts as process memory."""
        try:
            with safe_open(path, "pt") as file:
                yield file
        except (SafetensorError, OSError) as error:
            raise PsError(f"cannot load {self._name} ({first_line(error)}). Copy or download it again.") from None

    def copy_into(self, targets: Mapping[str, Tensor], prefix: str = "") -> None:
        """Fill each target tensor with the stored weight whose name is `prefix` and the target's."""
        for name, target in targets.items():
            path, key = self._places[short_name(prefix + name)]
            with self._opened(path) as file:
                target.copy_(file.get_tensor(key))

    def rows(self, name: str, rows: Tensor) -> Tensor:
        """Read some rows of a weight matrix, in fp32."""
        path, key = self._places[name]
        with self._opened(path) as file:
            chosen: Tensor = file.get_tensor(key)[rows].float()
        return chosen
