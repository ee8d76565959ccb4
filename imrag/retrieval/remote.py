"""A Retriever that asks a server, in Search-R1's protocol. A failure ends the run: it is never an empty result."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import httpx2
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from imrag.errors import ServerError, first_line
from imrag.index.corpus import Corpus, RemoteCorpus
from imrag.protocols import Search
from imrag.retrieval.search_r1 import from_wire
from imrag.runtime.addresses import TOKEN, checked_url, excerpt, host_of, is_loopback, secret
from imrag.runtime.files import digest
from imrag.types import Hit

_RETRIED = frozenset([408, 429, 500, 502, 503, 504])
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0


class Remote:
    def __init__(
        self, *, url: str, timeout: PositiveFloat = 60.0, retries: NonNegativeInt = 3, batch_size: PositiveInt = 64
    ) -> None:
        self._url, self._token = checked_url(url, TOKEN).removesuffix("/retrieve"), secret(TOKEN)
        self._retries, self._batch_size = retries, batch_size
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        # A cluster's proxy cannot reach this machine's loopback.
        self._client = httpx2.Client(timeout=timeout, headers=headers, trust_env=not is_loopback(host_of(url)))
        self._max_hits = sys.maxsize
        known = self._described()
        self._details = known is not None
        remote = known or RemoteCorpus(hash=digest(self._url), size=None, has_sentences=False)
        self.corpus = Corpus(name="remote", passages=(), remote=remote)

    def _described(self) -> RemoteCorpus | None:
        """Only imrag's server tells what it holds. Any other still shows here, at the start, that it is up."""
        response = self._send("GET", "/health")
        with suppress(ValueError, KeyError, TypeError):
            found = response.json()
            if found["imrag"]:
                self._max_hits = int(found.get("max_hits", sys.maxsize))
                return RemoteCorpus(hash=found["corpus"], size=found["passages"], has_sentences=found["has_sentences"])
        return None

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        # The protocol cannot leave out the evidence, so more is asked for.
        found: dict[tuple[str, int], list[Hit]] = {}
        for topk in sorted({k + len(search.evidence) for search in searches}):
            queries = list(dict.fromkeys(s.query for s in searches if k + len(s.evidence) == topk))
            size = min(self._batch_size, max(1, self._max_hits // max(1, topk)))
            for start in range(0, len(queries), size):
                batch = queries[start : start + size]
                found.update(zip(((query, topk) for query in batch), self._search(batch, topk), strict=True))
        return [[h for h in found[s.query, k + len(s.evidence)] if h.passage not in s.evidence][:k] for s in searches]

    def _search(self, queries: list[str], topk: int) -> list[list[Hit]]:
        body = {"queries": queries, "topk": topk, "return_scores": True}
        if self._details:
            body |= {"details": True, "corpus": self.corpus.hash}
        response = self._send("POST", "/retrieve", body)
        if not response.is_success:
            hint = f"; set {TOKEN} to its token" * (response.status_code == 401)
            raise self._failure(f"answers {response.status_code}: {excerpt(response.text, self._token)}{hint}")
        try:
            result = response.json()["result"]
            if len(result) != len(queries) or not all(isinstance(hits, list) for hits in result):
                raise ValueError(f"expected {len(queries)} lists of hits")
            return [[from_wire(hit, rank, details=self._details) for rank, hit in enumerate(hits)] for hits in result]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            reply = excerpt(response.text, self._token)[:100]
            raise self._failure(f"does not answer in Search-R1's protocol ({first_line(error)}): {reply}") from error

    def _send(self, method: str, path: str, body: Any = None) -> httpx2.Response:
        for attempt in range(self._retries + 1):
            time.sleep(min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** (attempt - 1)) if attempt else 0)
            try:
                response = self._client.request(method, self._url + path, json=body)
            except httpx2.TimeoutException:
                cause = "no answer within retriever.timeout"
            except httpx2.RequestError as error:
                cause = first_line(error)
            else:
                if response.status_code not in _RETRIED:
                    return response
                cause = f"{response.status_code}: {excerpt(response.text, self._token)}"
        raise self._failure(
            f"failed {self._retries + 1} time(s): {cause.rstrip('.')}. Once it is up, the same command resumes"
        )

    def _failure(self, what: str) -> ServerError:
        return ServerError(f"the retrieval server at {self._url} {what}")
