"""Finds out whether the Hugging Face Hub can be reached."""

import os
import sys
from functools import cache

from imrag.runtime import progress

_SECONDS = 10


@cache
def notice_offline() -> None:
    """Ask once. Without a network, the Hub's client would retry each file for minutes before it tried its cache."""
    import httpx2
    from huggingface_hub import constants, get_session

    if constants.HF_HUB_OFFLINE:
        return
    try:
        get_session().head(constants.ENDPOINT, timeout=_SECONDS)
    except (httpx2.ConnectError, httpx2.ConnectTimeout):
        progress.warn("the Hugging Face Hub cannot be reached, so only what is downloaded already is used")
        os.environ["HF_HUB_OFFLINE"] = "1"
        constants.HF_HUB_OFFLINE = True
        if "datasets" in sys.modules:
            sys.modules["datasets"].config.HF_HUB_OFFLINE = True
    except httpx2.HTTPError:
        # Something answers there, and the download itself will say what is wrong.
        pass
