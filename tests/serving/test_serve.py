"""`imrag serve`, and `retriever=remote` against it."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from fastapi.testclient import TestClient

from helpers import lines, load, official, search, serving, tiny_assistant, tiny_recipe, write
from imrag.data.encyclopedia import generate
from imrag.experiments.cli import main
from imrag.retrieval.remote import Remote
from imrag.serving import schemas
from processes import forked

pytestmark = pytest.mark.slow

EXAMPLES = generate(eval_size=60).eval
QUESTIONS = [example.question.text for example in EXAMPLES]
TOKEN = "s3cret-token"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    questions = write(folder / "questions.json", list(map(official, EXAMPLES)))
    assert main(["index", str(questions), f"out={folder / 'index'}", f"cache={folder / 'cache'}"]) == 0
    return folder


@pytest.fixture(scope="module")
def url(tiny, folder):
    settings = [f"index={folder / 'index'}", f"cache={folder / 'cache'}", "max_topk=50", "max_body_bytes=10000"]
    with serving(*settings, "max_hits=200", *tiny_assistant(tiny), IMRAG_TOKEN=TOKEN) as (url, _):
        yield url


def post(url, body, token=TOKEN):
    content = body if isinstance(body, bytes) else json.dumps(body)
    return httpx2.post(url, content=content, headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False)


def test_retrieve_speaks_search_r1s_protocol(url):
    gold = EXAMPLES[0].labels.gold[0]
    plain = post(f"{url}/retrieve", {"queries": [gold.text, QUESTIONS[1]]}).json()["result"]
    assert list(map(len, plain)) == [3, 3]
    assert plain[0][0]["contents"] == f'"{gold.title}"\n{gold.text}'
    (scored,) = post(f"{url}/retrieve", {"queries": [gold.text], "topk": 2, "return_scores": True}).json()["result"]
    assert [hit["document"] for hit in scored] == plain[0][:2]
    assert scored[0]["score"] > scored[1]["score"]


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("retrieve", b"{", 400, "JSON"),
        ("retrieve", b"[" * 5000, 400, "JSON"),
        ("retrieve", {}, 422, "queries"),
        ("retrieve", {"queries": "one"}, 422, "queries"),
        ("retrieve", {"queries": ["a"], "topk": -1}, 422, "topk"),
        ("retrieve", {"queries": ["a"], "topk": 51}, 422, "max_topk"),
        ("retrieve", {"queries": ["a"] * 67, "topk": 3}, 422, "is 201, above this server's max_hits of 200"),
        ("retrieve", {"queries": ["a" * 10000]}, 413, "limit"),
        ("retrieve", {"queries": ["a"], "corpus": "other"}, 409, "now holds"),
        ("ask", {"question": " "}, 422, "empty"),
        ("ask", {"question": "a", "history": [{"question": "b"}]}, 422, "history.0.answer"),
        ("ask", {"question": "a", "within": "b"}, 422, "it names no files"),
        ("v1/chat/completions", {"messages": []}, 422, "the user's question"),
    ],
    ids=range(13),
)
def test_a_bad_request_is_told_why(url, route, body, status, cause):
    response = post(f"{url}/{route}", body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_a_remote_retriever_keeps_its_requests_within_the_servers_limit(url, monkeypatch):
    monkeypatch.setenv("IMRAG_TOKEN", TOKEN)
    searches, remote = list(map(search, QUESTIONS[:9])), Remote(url=url)
    assert remote.retrieve(searches, 50) == [remote.retrieve([one], 50)[0] for one in searches]


@pytest.mark.parametrize("host", ["0.0.0.0", "''"])
def test_an_address_that_others_can_reach_gets_a_token(folder, succeeds, monkeypatch, host):
    apps = []
    monkeypatch.delenv("IMRAG_TOKEN", raising=False)
    monkeypatch.setattr("imrag.experiments.commands.serve._listener", lambda *_: socket.socket())
    monkeypatch.setattr("uvicorn.Server.run", lambda server, _: apps.append(server.config.app))
    token = succeeds("serve", f"index={folder / 'index'}", f"host={host}").out.split("IMRAG_TOKEN=")[1].strip()
    for headers, status in [({}, 401), ({"Authorization": f"Bearer {token}"}, 200)]:
        assert TestClient(apps[0]).post("/retrieve", json={"queries": ["a"]}, headers=headers).status_code == status


def test_without_the_token_only_health_answers(url):
    assert post(f"{url}/retrieve", {"queries": ["a"]}, "wrong").status_code == 401
    assert post(f"{url}/ask", {"question": "a"}, "wrong").status_code == 401
    assert httpx2.get(f"{url}/health", trust_env=False).json() == {"status": "ok"}


def test_eight_clients_get_what_one_gets(url):
    def client(question):
        found = post(f"{url}/retrieve", {"queries": [question], "return_scores": True}).json()
        answer = post(f"{url}/ask", {"question": question}).json()
        # A batch adds up its floats in another order.
        for scored, key in [(answer, "support"), *((citation, "relevance") for citation in answer["citations"])]:
            scored[key] = pytest.approx(scored[key], abs=1e-4) if together is None else scored[key]
        return found["result"], answer

    together = None
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(client, QUESTIONS[:16]))
    assert together == list(map(client, QUESTIONS[:16]))
    assert [answer["question"] for _, answer in together] == QUESTIONS[:16]


def test_a_bad_question_fails_no_other_in_its_batch(url):
    bodies = [{"question": question, "within": "gone" * (n % 4 == 3)} for n, question in enumerate(QUESTIONS[:8])]
    with ThreadPoolExecutor(8) as pool:
        assert [r.status_code for r in pool.map(lambda body: post(f"{url}/ask", body), bodies)] == [
            200,
            200,
            200,
            422,
        ] * 2


def test_ask_names_unknown_fields_and_answers_as_openapi_says(url):
    answer = post(f"{url}/ask", {"question": QUESTIONS[0], "top_k": 3}).json()
    assert "'top_k'" in answer["warnings"][0]
    assert schemas.Answer.model_validate(answer).model_dump(exclude_unset=True) == answer
    assert "warnings" not in post(f"{url}/ask", {"question": "Who?", "history": [answer]}).json()
    described = httpx2.get(f"{url}/openapi.json", trust_env=False)
    assert {"/ask", "/retrieve", "/v1/chat/completions"} <= described.json()["paths"].keys()
    named = {text.partition('"')[0] for text in described.text.split("#/components/schemas/")[1:]}
    assert {"Ask", "Turn", "Answer"} <= named <= described.json()["components"]["schemas"].keys()


def test_openais_client_gets_the_same_reply_whole_and_streamed(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=TOKEN, http_client=openai.DefaultHttpxClient(trust_env=False))
    (model,) = client.models.list()
    name = EXAMPLES[0].labels.gold[-1].title
    said = [("system", "Be brief."), ("user", f"Who is {name}?"), ("assistant", "A writer\n\n[1] A page")]
    said.append(("user", [{"type": "text", "text": "Where was she born?"}]))
    chat = {"model": model.id, "messages": [{"role": role, "content": content} for role, content in said]}
    whole = client.chat.completions.create(**chat, temperature=0.5)
    assert name in whole.choices[0].message.content.partition("\n\n[1] ")[2]
    *chunks, last = client.chat.completions.create(**chat, stream=True, stream_options={"include_usage": True})
    deltas = [chunk.choices[0].delta for chunk in chunks]
    assert deltas[1].reasoning_content.startswith("Searching: Where was") and name in deltas[1].reasoning_content
    assert "".join(delta.content or "" for delta in deltas) == whole.choices[0].message.content
    assert (chunks[-1].choices[0].finish_reason, last.usage) == (whole.choices[0].finish_reason, whole.usage)
    with pytest.raises(openai.AuthenticationError, match="Bearer TOKEN"):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.APIError, match="no file or folder"):
        list(client.chat.completions.create(**chat, stream=True, extra_body={"within": "gone"}))


def test_training_through_the_server_is_training_on_its_index(
    tiny, url, folder, succeeds, fails, tmp_path, monkeypatch
):
    recipe = [o for o in tiny_recipe(tiny, "t5") if not o.startswith("data.")]
    questions = folder / "questions.json"
    arguments = ["train", *recipe, "data=own", f"data.train={questions}", "data.validation=4"]
    remote = ["retriever=remote", f"retriever.url={url}"]
    assert "set IMRAG_TOKEN" in fails("ask", "Who?", "run=null", *remote, "answerer=none", "refiner=none", "check=none")
    monkeypatch.setenv("IMRAG_TOKEN", TOKEN)
    succeeds(*arguments, *remote, "out=remote")
    succeeds(*arguments, f"index={folder / 'index'}", "out=local")
    for name in ("stages/ppo/log.jsonl", "monologues.jsonl"):
        assert lines(tmp_path / "remote" / name) == lines(tmp_path / "local" / name)
    assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_an_evaluation_outlives_its_server(folder, succeeds, tmp_path):
    data = ["data.train=null", f"data.eval={folder / 'questions.json'}", "stages.eval.chunk_size=1"]
    agent = ["eval", *data, "questioner=question_and_passage", "answerer=none", "reward=none"]
    index = f"index={folder / 'index'}"
    with serving(index) as (url, server):
        assert httpx2.get(f"{url}/health", headers={"Host": "example.com"}, trust_env=False).json() == {"status": "ok"}
        arguments = [*agent, "retriever=remote", f"retriever.url={url}", "retriever.retries=1", "out=run"]
        with forked(arguments, tmp_path / "log") as client:
            while client.is_alive() and not (tmp_path / "run/stages/eval.unfinished/work/2.json").exists():
                time.sleep(0.001)
            server.kill()
            client.join()
    complaint = (tmp_path / "log").read_text()
    assert client.exitcode == 1
    assert f"error: the retrieval server at {url} failed 2 time(s)" in complaint
    assert "Traceback" not in complaint
    assert not (tmp_path / "run/predictions.json").exists()
    with serving(index, f"port={url.rpartition(':')[2]}"):
        assert "eval: resuming" in succeeds(*arguments).err
    succeeds(*agent, index, "out=local")
    assert load(tmp_path / "run/predictions.json") == load(tmp_path / "local/predictions.json")
