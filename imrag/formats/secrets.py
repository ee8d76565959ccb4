"""Recognises private keys and files of credentials, which an index must not hold."""

import re
from collections.abc import Iterable
from pathlib import Path

from imrag.errors import DataError
from imrag.formats.blocks import Block

_FRAME = r"---- ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,7}----"
# These have the form of a real key, so that a manual which only shows a key's frame is still read.
_KEY = re.compile(
    r"PRIVATE KEY[A-Z ]{0,7}----.{0,200}?[A-Za-z0-9+/]{40}|PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1\w{58}"
    r"|(?:secret_access_key|SECRET_ACCESS_KEY|Secret access key)\W{1,4}(?![\w/+]{0,40}EXAMPLE)[A-Za-z0-9/+]{40}"
    r"|(?:gh[pousr]_|github_pat_|glpat-|hf_|xox[bpa]-|sk-(?:proj|ant)-|sk_live_)(?=[\w-]{0,80}[A-Z])"
    r"(?=[\w-]{0,80}\d)[\w-]{0,30}[A-Za-z0-9]{20}",
    re.DOTALL,
)
_NAME = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519).*|ssh_host_.*_key|_?netrc|pgpass|ht(passwd|digest)|g?shadow|kubeconfig"
    r"|(.*[_ -])?(credentials?|secrets?|passw(or)?ds?|tokens?|(api|private)[_ -]?keys?)",
    re.IGNORECASE,
)
_CREDENTIAL = re.compile(
    r"(passw(or)?d|secret|(?<!\?)token|(api|access|private|secret)[_-]?key|key-data|_auth|\"auth)"
    r"[\"']?[ \t]*[=:][ \t]*"
    r"[\"']?[^\s$<{\"']\S*[ \t]*\r?$"
    r"|^[ \t]*(machine \S+ .*)?password \S+[ \t]*\r?$|://[^\s/:@]+:[^\s/@$<{]+@|^[\w.-]+:\$\w{1,6}\$"
    r"|^[\w.*-]+:(\d+|\*):[\w*-]+:[\w*-]+:\S+$|\A(?=\S*\d)[\w+/=.-]{24,}\s*\Z",
    re.IGNORECASE | re.MULTILINE,
)
_HEAD = 1 << 16


class PrivateError(DataError):
    """A file is kept out of the index for what it would give away."""


def check_file(file: Path, name: str) -> None:
    """Tools keep credentials in files with no suffix, so less is enough to refuse one of those."""
    stem, suffix = Path(name).stem, Path(name).suffix
    if suffix.lower() not in ("", ".txt"):
        return
    with file.open("rb") as stream:
        head = stream.read(_HEAD).replace(b"\0", b"").decode("ascii", "ignore")
    is_named = _NAME.fullmatch(stem)
    is_bare = not suffix
    if re.match(rf"\W*{_FRAME}", head) or (is_bare and re.search(f"(?m)^-?{_FRAME}", head)):
        raise PrivateError(f"{file}: holds a private key")
    if (is_bare and is_named) or ((is_bare or is_named) and _CREDENTIAL.search(head)):
        raise PrivateError(f"{file}: looks like a file of credentials; if it is not, rename it")


def check_blocks(name: str, blocks: Iterable[Block]) -> None:
    if _KEY.search(" ".join(block.text for block in blocks)):
        raise PrivateError(f"{name}: holds a private key or an access token")
