"""Servers' addresses, and the secrets that go with them."""

import ipaddress
import os
from typing import Any
from urllib.parse import urlsplit

from imrag.errors import ConfigError

TOKEN = "IMRAG_TOKEN"
_TRANSPORT = ("timeout", "retries", "concurrency")


def is_served(node: Any) -> bool:
    """Checks whether a component's config names a server. Its `model` is then the server's name for one."""
    return isinstance(node, dict) and bool(node.get("url"))


def without_transport(node: Any) -> Any:
    """Timeouts, retries and concurrency change no result, so a run may resume with other values."""
    if not isinstance(node, dict):
        return node
    return {key: without_transport(inner) for key, inner in node.items() if not (is_served(node) and key in _TRANSPORT)}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def host_of(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        return None if parts.port == 0 or "@" in parts.netloc or "\\" in url else parts.hostname
    except ValueError:
        return None


def checked_url(url: str, variable: str) -> str:
    if "@" in url or "?" in url:
        raise ConfigError(f"a url must hold no password or query, since a run saves it; put the secret in {variable}")
    if not url.startswith(("http://", "https://")) or not host_of(url):
        raise ConfigError(f"url={url}: expected an address such as http://127.0.0.1:8000")
    return url.rstrip("/")


def secret(variable: str) -> str | None:
    value = os.environ.get(variable, "").strip()
    # An HTTP library would refuse the header, and print it.
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(f"{variable} holds characters that an HTTP header cannot")
    return value or None


def excerpt(reply: str, key: str | None) -> str:
    """Returns the start of a server's complaint. Some repeat the key in it."""
    return " ".join((reply.replace(key, "***") if key else reply).split())[:300]
