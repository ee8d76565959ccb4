"""A served folder of documents: its updates, and the page at `/` in headless Chromium."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from playwright.sync_api import expect

from helpers import UNTRAINED, answering, pdf, serving
from imrag.experiments.cli import main

TOKEN = "s3cret"
HOSTILE = '<img src=x onerror="document.title=1"> ![a](b)'
QUESTION = "Where does the leader of Project Heron work?"
HELD = threading.Event()


def reply(path, body, headers):
    """Stands for the Answerer's model. Its last reply waits, so that the page can be seen waiting."""
    prompt = body["messages"][0]["content"] if body else ""
    text = "Project Heron" if "refer to?" in prompt else "" if "cost" in prompt else "Latar"
    if "numbered sources" in prompt:
        text = "In Latar [2]." if HELD.wait(60) else ""
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


def update(folder):
    assert main(["index", str(folder / "notes"), f"out={folder / 'index'}", f"cache={folder / 'cache'}"]) == 0


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    (folder / "notes").mkdir()
    (folder / "notes/heron.txt").write_text(f"Project Heron counts birds, and its leader is Zogen Nibal, {HOSTILE}.")
    pdf(folder / "notes/staff.pdf", "Lunch is served at noon.", "Desks are few. Zogen Nibal works in Latar.")
    update(folder)
    HELD.set()
    with answering(reply) as model:
        agent = ["answerer=openai", f"answerer.url={model}/v1", "answerer.model=any", "refiner=none", "check=none"]
        with serving(
            f"index={folder / 'index'}", f"cache={folder / 'cache'}", *UNTRAINED, *agent, IMRAG_TOKEN=TOKEN
        ) as (url, _):
            yield (
                url,
                folder,
                httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False),
            )


def test_an_update_is_served_with_no_restart_and_no_failed_request(served):
    _, folder, client = served
    updated = threading.Event()

    def keep_asking():
        statuses = set()
        while not updated.is_set() or not statuses:
            statuses.add(client.post("/ask", json={"question": QUESTION}, timeout=60).status_code)
        return statuses

    before = client.get("/health").json()
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        pdf(folder / "notes/otters.pdf", "A cover.", "Otters eat eels.")
        try:
            update(folder)
        finally:
            updated.set()
    assert asking.result() == {200}
    assert client.get("/health").json()["passages"] == before["passages"] + 2
    ((hit,),) = client.post("/retrieve", json={"queries": ["eels"]}).json()["result"]
    assert (hit["file"], hit["page"]) == ("otters.pdf", 2)
    answer = client.post("/ask", json={"question": "What eats eels?", "within": "otters.pdf"}).json()
    assert answer["citations"][0]["sentence"] == "Otters eat eels."


def test_a_client_that_leaves_stops_its_search_and_ctrl_c_prints_no_traceback(served, capfd):
    asked = []

    def slowly(_, body, __):
        asked.extend([body] if body else [])
        time.sleep(0.2)
        return 200, {"choices": [{"message": {"content": f"search: heron {len(asked)}"}, "finish_reason": "stop"}]}

    with answering(slowly) as model:
        agent = ["run=null", "questioner=openai", f"questioner.url={model}/v1", "questioner.model=any"]
        agent += ["agent.max_rounds=500", "answerer=none", "refiner=none", "check=none"]
        with serving(f"index={served[1] / 'index'}", *agent) as (url, process):
            client = httpx2.Client(base_url=url, headers={"Accept": "text/event-stream"}, trust_env=False, timeout=60)
            with client.stream("POST", "/ask", json={"question": QUESTION}) as response:
                next(response.iter_lines())
            # The one worker is free again only once that search has ended.
            assert client.post("/retrieve", json={"queries": ["heron"]}).is_success
            assert len(asked) < 20
            with client.stream("POST", "/ask", json={"question": QUESTION}) as response:
                events = response.iter_lines()
                next(events)
                process.send_signal(signal.SIGINT)
                assert "The server stopped" in "".join(events)
            process.wait(30)
    assert "Traceback" not in capfd.readouterr().err


def test_a_document_is_no_markup_in_a_chat(served):
    chat = {"messages": [{"role": "user", "content": QUESTION}]}
    content = served[2].post("/v1/chat/completions", json=chat).json()["choices"][0]["message"]["content"]
    assert content.startswith("In Latar [2].") and "\\<img" in content and "!\\[a](b)" in content


def test_the_page_works_by_keyboard_on_a_phone(served, browser):
    url, trouble = served[0], []
    page = browser.new_page(viewport={"width": 320, "height": 600})
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(url) or trouble.append(request.url))
    page.goto(url)
    last = page.locator("article").last

    def enter(text):
        page.keyboard.type(text)
        page.keyboard.press("Enter")

    expect(page.locator("#empty")).to_be_visible()
    expect(page.get_by_label("Question")).to_be_focused()
    enter(QUESTION)
    expect(last.get_by_role("alert")).to_contain_text("needs its token")
    HELD.clear()
    enter(TOKEN)
    expect(last.locator("li").nth(1)).to_contain_text("Zogen Nibal", timeout=60_000)
    expect(last.locator(".waiting")).to_be_visible()
    expect(page.get_by_role("button", name="Ask")).to_be_disabled()
    HELD.set()
    expect(last.locator(".reply")).to_have_text("In Latar [2].")

    expect(last.locator("mark").last).to_be_hidden()
    last.get_by_role("link", name="[2]").press("Enter")
    expect(last.locator("details[open] blockquote")).to_contain_text("Desks are few. Zogen Nibal works in Latar.")
    expect(last.locator("details[open] mark")).to_have_text("Zogen Nibal works in Latar.")
    last.get_by_text("[1] heron.txt, line 1").press("Enter")
    expect(last.locator("mark").first).to_contain_text(HOSTILE)

    page.get_by_label("Question").focus()
    enter("And what does it cost?")
    expect(last.locator("li").first).to_contain_text("What does Project Heron cost?")
    expect(last.locator(".missing")).to_contain_text("Not found")
    assert page.evaluate("[...document.querySelectorAll('html, main')].every(e => e.scrollWidth <= 320)")

    page.reload()
    expect(page.locator("article h2")).to_have_text([QUESTION, "And what does it cost?"])
    page.get_by_label("Question").fill("why " * 600)
    expect(page.get_by_role("status")).to_contain_text("2399 characters")
    page.get_by_label("Question").fill(QUESTION)
    page.keyboard.press("Enter")
    expect(last.get_by_role("alert")).to_contain_text("needs its token")
    page.keyboard.type(TOKEN)
    page.get_by_label("Only in").focus()
    expect(page.locator("#files option").first).to_have_text("heron.txt")
    HELD.clear()
    last.get_by_role("button", name="Retry").click()
    page.get_by_role("button", name="Cancel").click()
    expect(last.get_by_role("alert")).to_have_text("Cancelled.")
    HELD.set()
    page.get_by_label("Only in").fill("heron.txt")
    page.keyboard.press("Enter")
    expect(last.locator(".within")).to_have_text("Only in heron.txt")
    page.get_by_role("button", name="New conversation").click()
    expect(page.get_by_label("Only in")).to_have_value("")

    page.context.set_offline(True)
    enter("Who?")
    expect(last.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.get_by_label("Question")).to_have_value("Who?")
    assert (trouble, page.locator("img").count()) == ([], 0)
