"""The retrieval client, against other servers of Search-R1's protocol."""

import threading

import pytest

from helpers import answering, passage, search
from imrag.errors import ConfigError, ServerError
from imrag.retrieval.remote import Remote

DOCUMENTS = [{"id": "1", "contents": '"Heron"\nA bird.'}, {"id": "2", "contents": '"Latar"\nA river.'}]


def retrieval(reply):
    return answering(lambda path, body, _: reply(body) if path == "/retrieve" else (404, {}))


@pytest.mark.parametrize("hits", [DOCUMENTS, [{"document": d, "score": 2.0 - n} for n, d in enumerate(DOCUMENTS)]])
def test_both_shapes_give_the_same_passages_less_the_evidence(hits):
    with retrieval(lambda body: (200, {"result": [hits[: body["topk"]] for _ in body["queries"]]})) as url:
        first, second = Remote(url=f"{url}/retrieve").retrieve(
            [search("a"), search("a", passage("Heron", "A bird."))], 1
        )
    assert [hit.passage for hit in first + second] == [passage("Heron", "A bird."), passage("Latar", "A river.")]


def test_a_passing_failure_is_retried_and_a_lasting_one_is_not_retried_for_ever():
    statuses = [503, 200, 503, 503, 200]
    with retrieval(lambda _: (statuses.pop(0), {"result": [DOCUMENTS]})) as url:
        remote = Remote(url=url, retries=1)
        assert len(remote.retrieve([search("a")], 2)[0]) == 2
        with pytest.raises(ServerError, match=r"failed 2 time.*503"):
            remote.retrieve([search("a")], 2)
    assert statuses == [200]


def test_a_silent_server_times_out():
    done = threading.Event()
    with retrieval(lambda _: (done.wait(30) and 200, {})) as url:
        with pytest.raises(ServerError, match=r"retriever\.timeout"):
            Remote(url=url, timeout=0.5, retries=0).retrieve([search("a")], 1)
        done.set()


@pytest.mark.parametrize("content", [b"<html>", {}, {"result": []}, {"result": [[{"id": 1}]]}, {"result": [[3]]}])
def test_a_reply_of_another_shape_is_never_an_empty_result(content):
    with retrieval(lambda _: (200, content)) as url, pytest.raises(ServerError, match="Search-R1's protocol"):
        Remote(url=url).retrieve([search("a")], 1)


@pytest.mark.parametrize("url", ["localhost:8000", "http://", "http://me:hunter2@127.0.0.1"])
def test_a_bad_address_is_refused_without_its_password(url):
    with pytest.raises(ConfigError) as caught:
        Remote(url=url)
    assert "hunter2" not in str(caught.value)
