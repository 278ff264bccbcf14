"""Parse a chat server's address, and decide which key it may be sent."""

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path

import httpx

from ps_tools.errors import PsError, arg
from ps_tools.ggml.file_format import is_gguf
from ps_tools.options.shared import OPENROUTER_URL
from ps_tools.records.fields import API

A_FILE = "file"
"""Stands for the server of a model that runs from a file."""
_SERVICE_KEYS = {"openrouter.ai": "OPENROUTER_API_KEY", "api.openai.com": "OPENAI_API_KEY"}


def is_model_file(model: str, base_url: str) -> bool:
    """Return whether the model is a local .gguf file, and not a served one that llama.cpp names after its file."""
    return is_gguf(model) and base_url == OPENROUTER_URL


def judge_name(model: str, base_url: str = OPENROUTER_URL) -> str:
    """Return the model's name in records: without a file's folder, and without the `api:` that ps-score needs."""
    return Path(model).name if is_model_file(model, base_url) else model.removeprefix(API)


@dataclass(frozen=True)
class Server:
    url: httpx.URL

    @classmethod
    def at(cls, base_url: str) -> "Server":
        try:
            url = httpx.URL(base_url.strip().rstrip("/").removesuffix("/chat/completions") + "/")
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise PsError(f"{arg('base_url')} must be an address such as http://localhost:8000/v1.")
        return cls(url)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.url.host).is_loopback
        except ValueError:
            return self.url.host == "localhost"

    @property
    def name(self) -> str:
        """Return one spelling of the address, with no password or query, for logs and ratings."""
        host = "localhost" if self.url.host in ("127.0.0.1", "::1") else self.url.host
        return str(httpx.URL(scheme=self.url.scheme, host=host, port=self.url.port, path=self.url.path.rstrip("/")))

    def key_name(self, key_env: str | None = None) -> str | None:
        """Name the key's variable: `key_env`, the service's usual one, or OpenAI's if OPENAI_BASE_URL is this server."""
        if key_env or self.url.host in _SERVICE_KEYS:
            return key_env or _SERVICE_KEYS[self.url.host]
        try:
            return "OPENAI_API_KEY" if Server.at(os.environ.get("OPENAI_BASE_URL", "")).name == self.name else None
        except PsError:
            return None

    def key(self, name: str | None) -> str:
        key = os.environ.get(name, "").strip() if name else ""
        if not (key.isascii() and key.isprintable()):
            raise PsError(f"{name} holds characters that no key has. Set it again.")
        if (key or self.url.password) and self.url.scheme == "http" and not self.is_loopback:
            raise PsError(
                f"{name if key else 'the password'} would cross the network to {self.url.host} unencrypted. "
                f"Give {arg('base_url')} an https address, or a tunnel on localhost."
            )
        return key
