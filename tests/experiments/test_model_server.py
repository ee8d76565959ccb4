"""Models behind an OpenAI-compatible server."""

import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

from helpers import answering, lines
from imrag.errors import ServerError
from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request
from llama_cpp import convert, listening

KEY = "sk-not-to-be-seen"
DATA = ["data=encyclopedia", "data.train_size=8", "data.eval_size=4", "data.validation=2"]


def served(url, model, *roles):
    return [o for role in roles for o in (f"{role}=openai", f"{role}.url={url}/v1", f"{role}.model={model}")]


def completion(text, finish_reason="stop"):
    return 200, {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}]}


def asked(reply, **settings):
    with answering(lambda _, body, __: (404, {}) if body is None else reply(body)) as url:
        return (
            TextGenerator(models=None, url=url, model="any", **settings).generate([Request(lambda _: "Who?")])[0].text
        )


@pytest.fixture(params=["transformers", "llama.cpp"])
def real_server(request, tiny, tmp_path):
    if request.param == "transformers":
        command = [Path(sys.executable).with_name("transformers"), "serve", "--dtype", "float32"]
    elif program := shutil.which("llama-server"):
        convert(tiny["llama"], tmp_path / "tiny.gguf")
        # Random weights would write bytes that are not text.
        command = [program, "-m", tmp_path / "tiny.gguf", "-t", "1", "-c", "8192", "--grammar", "root ::= [a-z ]+"]
    else:
        pytest.skip("needs llama.cpp's llama-server")
    with listening(*command, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as url:
        yield url


def test_every_role_runs_on_a_real_server(real_server, tiny, succeeds, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    roles = ("questioner", "answerer", "refiner")
    short = [f"{role}.max_new_tokens=4" for role in roles]
    printed = succeeds("eval", *DATA, "reward=none", *served(real_server, tiny["llama"], *roles), *short, "out=run")
    records = lines(tmp_path / "run/monologues.jsonl")
    assert len(records) == 4
    assert all(record["answer"] is not None and record["tokens"]["prompt_tokens"] > 100 for record in records)
    assert KEY not in printed.out + printed.err
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_requests_are_concurrent_and_a_chatty_reply_is_understood(succeeds, tmp_path):
    together = threading.Barrier(4, timeout=30)

    def reply(path, body, _):
        if body is None:
            return 404, {}
        together.wait()
        prompt = body["messages"][0]["content"]
        if "Short answer:" in prompt:
            return completion(f"<think>Hm.</think>**Answer:** {prompt.splitlines()[-2]}\nAnything else?")
        return completion("Let me look.\nsearch: violin\nThat should do.")

    with answering(reply) as url:
        succeeds("eval", *DATA, "reward=none", *served(url, "any", "questioner", "answerer"), "out=run")
    for record in lines(tmp_path / "run/monologues.jsonl"):
        assert record["rounds"][1]["query"] == "violin"
        assert record["answer"] == f"Question: {record['question']}"


def test_a_server_that_repeats_the_key_does_not_put_it_in_the_log(fails, succeeds, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with answering(lambda _, body, headers: (401, {"error": f"bad {headers['Authorization']}"})) as url:
        arguments = ["ask", "Who?", "agent=closed_book", "check=none", *served(url, "any", "answerer")]
        message = fails(*arguments)
    assert "bad Bearer ***" in message
    assert "check OPENAI_API_KEY" in message


@pytest.mark.parametrize(
    ("command", "role", "more"),
    [
        ("train", "questioner", []),
        ("train", "answerer", ["reward=answer_probability"]),
        ("eval", "answerer", ["agent=tok_rag"]),
        ("eval", "answerer", ["agent=self_rag"]),
    ],
)
def test_a_method_that_needs_internals_says_so_before_any_request(fails, command, role, more):
    requests = []
    with answering(lambda *request: (requests.append(request) or 404, {})) as url:
        assert "which a server does not give" in fails(command, *DATA, *more, *served(url, "any", role))
    assert not requests


def test_a_wrong_key_is_reported_before_any_work(fails):
    with answering(lambda *_: (401, {})) as url:
        assert "check OPENAI_API_KEY" in fails("eval", *DATA, "reward=none", *served(url, "any", "answerer"))


def test_a_reasoning_model_gets_the_fields_that_it_takes_and_the_users_own(succeeds, tmp_path):
    bodies = []

    def reply(_, body, __):
        bodies.append(body)
        for name in {"max_tokens", "temperature"} & {*(body or ())}:
            return 400, {"error": {"message": f"Unsupported parameter: '{name}'", "param": name}}
        return completion("Leeds")

    with answering(reply) as url:
        own = ["+answerer.extra_body.reasoning_effort=low", "answerer.concurrency=1"]
        succeeds("eval", *DATA, "agent=closed_book", "reward=none", *served(url, "any", "answerer"), *own, "out=run")
    assert [record["answer"] for record in lines(tmp_path / "run/monologues.jsonl")] == ["Leeds"] * 4
    assert (bodies[-1]["max_completion_tokens"], bodies[-1]["reasoning_effort"]) == (64, "low")
    assert len(list(filter(None, bodies))) == 4 + 2


def test_any_other_bad_request_is_an_error():
    with pytest.raises(ServerError, match="too large"):
        asked(lambda _: (400, {"error": {"message": "'max_tokens' is too large", "param": "max_tokens"}}))


@pytest.mark.parametrize("content", ["Let me see.\nYork?</think>\nLeeds", "<think>York?</think>Leeds", "Leeds"])
def test_thinking_is_not_the_answer(content):
    assert asked(lambda _: completion(content)) == "Leeds"


@pytest.mark.parametrize("content", [None, "", "<think>York, or", "York?</think>"])
def test_a_reply_that_was_cut_before_its_answer_is_an_error(content):
    with pytest.raises(ServerError, match="max_new_tokens=32"):
        asked(lambda _: completion(content, "length"))


@pytest.mark.parametrize(
    ("ranking", "warning"), [("[2] > [1]", ""), ("I cannot, 99.", "4 of the Refiner's 4 rankings")]
)
def test_rankings_that_cannot_be_parsed_are_counted(succeeds, ranking, warning):
    with answering(lambda *_: completion(ranking)) as url:
        printed = succeeds("eval", *DATA, "agent=rag", "answerer=none", "reward=none", *served(url, "any", "refiner"))
    assert warning in printed.err
    assert ("could not be parsed" in printed.err) == bool(warning)
