"""Models behind an OpenAI-compatible server."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from helpers import answering, lines

KEY = "sk-not-to-be-seen"
DATA = ["data=encyclopedia", "data.train_size=8", "data.eval_size=4", "data.validation=2"]


def served(url, model, *roles):
    return [o for role in roles for o in (f"{role}=openai", f"{role}.url={url}/v1", f"{role}.model={model}")]


def completion(text):
    return 200, {"choices": [{"message": {"role": "assistant", "content": text}}]}


def test_every_role_runs_on_transformers_serve(tiny, succeeds, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, script = f"http://127.0.0.1:{port}", Path(sys.executable).with_name("transformers")
    command = [script, "serve", "--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    roles = ("questioner", "answerer", "refiner")
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as server:
        try:
            while server.poll() is None:
                with suppress(httpx2.TransportError):
                    httpx2.get(f"{url}/health", trust_env=False)
                    break
                time.sleep(0.1)
            short = [f"{role}.max_new_tokens=4" for role in roles]
            printed = succeeds("eval", *DATA, "reward=none", *served(url, tiny["llama"], *roles), *short, "out=run")
        finally:
            server.kill()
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
