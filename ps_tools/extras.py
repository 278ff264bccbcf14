"""The optional installs (extras), and the error for a missing one."""

from importlib.util import find_spec

from ps_tools.errors import PsError

_MODULES = {
    "cluster": ("distributed",),
    "fetch": ("openreview", "boto3", "pyarrow", "huggingface_hub"),
    "mineru": ("mineru",),
    "models": ("torch", "transformers"),
    "pandas": ("pandas",),
    "parquet": ("pyarrow",),
    "search": ("sentence_transformers",),
    "train": ("torch", "transformers", "accelerate", "peft"),
    "gguf": ("llama_cpp", "tokenizers"),
}
# llama-cpp-python's author builds these, which saves compiling it.
_BUILT_WHEELS = " --prefer-binary --extra-index-url https://abetlen.github.io/llama-cpp-python/whl/cpu"


def require_extra(extra: str, purpose: str, *more_modules: str) -> None:
    """Raise `PsError` unless the extra is installed. `extra` may name several, with commas, as in pip."""
    modules = [module for name in extra.split(",") for module in _MODULES[name]]
    if not all(map(find_spec, (*modules, *more_modules))):
        wheels = _BUILT_WHEELS if "gguf" in extra else ""
        raise PsError(f"{purpose} needs the {extra} extra. In the ps-tools checkout: pip install '.[{extra}]'{wheels}")
