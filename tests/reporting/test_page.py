"""The report's page, in headless Chromium."""

from itertools import cycle, islice

import pytest
from playwright.sync_api import expect

from helpers import lines
from imrag.runtime.files import write_jsonl
from reports import RIGHT, STORIES, WRONG, evaluation

pytestmark = pytest.mark.slow

HOSTILE = '</script><img src=x onerror="document.title=1"><b>bold</b> {{ 7*7 }} <!--'


@pytest.fixture
def opened(browser, succeeds, tmp_path):
    """Opens a report offline, and afterwards fails on any script error or request."""
    context = browser.new_context(offline=True)
    page, trouble = context.new_page(), []
    address = (tmp_path / "report.html").as_uri()
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))

    def open_report(*folders):
        succeeds("report", *folders, "--out", "report.html")
        page.goto(address)
        return page

    yield open_report
    context.close()
    assert trouble == []


def test_the_page_shows_tables_charts_and_each_round(opened, tmp_path):
    for seed in (0, 1):
        evaluation(tmp_path / f"ours{seed}", STORIES, family="ours", curve=[0.1, 0.3 + seed / 10, float("nan"), 0.6])
    page = opened("ours0", "ours1", evaluation(tmp_path / "theirs", [WRONG] * 6).name)
    expect(page.locator("caption").nth(1)).to_contain_text("Paired differences from ours*")
    expect(page.locator("#curves polyline")).to_have_count(3)
    heights = [float(dot.get_attribute("cy")) for dot in page.locator("#scatter circle").all()]
    assert heights[0] < heights[1]
    bars = [bar.get_attribute("title") for bar in page.locator(".bar button").all()]
    assert bars == [*(f"{story}: 16.7%" for story in STORIES), f"{WRONG}: 100.0%"]

    ours, theirs = page.locator("#detail article").all()
    for side, reward, marks in [(ours, "reward +0.50 (coverage +0.50)", 1), (theirs, "reward +0.00", 0)]:
        second = side.locator(".round").nth(1)
        expect(second.locator(".query")).to_have_text("query Some text.")
        expect(second.locator(".reward")).to_have_text(reward)
        expect(second.locator(".kept .gold")).to_have_count(marks)
    ours.get_by_text("10 candidates, gold at rank 1 and 2").first.click()
    expect(ours.locator("li:visible")).to_have_count(10)


def test_search_and_filters_narrow_the_list(opened, tmp_path):
    evaluation(tmp_path / "a", STORIES)
    page = opened("a", evaluation(tmp_path / "b", [WRONG, RIGHT, RIGHT, WRONG]).name)

    def listed():
        return [int(text.split()[1].strip("?")) for text in page.locator("#list button").all_inner_texts()]

    for choice, expected in [("left is better", [0]), ("right is better", [2]), ("any", [0, 1, 2, 3, 4, 5])]:
        page.select_option("#versus", label=choice)
        assert listed() == expected
    page.select_option("#type", "comparison")
    assert listed() == [1, 3, 5]
    page.fill("#search", "WORD5X2 question")
    assert listed() == [5]
    expect(page.locator("#detail")).to_contain_text("This run lacks the question")
    page.fill("#search", "nowhere")
    expect(page.locator("#detail")).to_have_text("No question matches.")
    page.get_by_title("stopped early").click()
    assert listed() == [3]


def test_the_address_holds_the_question_and_both_systems(opened, tmp_path):
    page = opened(*(evaluation(tmp_path / name, STORIES).name for name in "abc"))
    page.select_option("#right", label="c")
    page.locator("#list button").nth(2).press("ArrowDown")
    expect(page.locator("#list button").nth(3)).to_be_focused()
    page.reload()
    expect(page.locator("h3")).to_contain_text("Question 3?")
    expect(page.locator("#detail h4")).to_have_text(["a", "c"])
    page.locator(".bar").last.locator("button").first.click()
    expect(page.locator("#detail h4")).to_have_text(["c", "a"])
    expect(page.locator("#list button")).to_be_focused()


def test_a_phone_keeps_names_in_view_and_scrolls_to_a_tapped_question(opened, tmp_path):
    page = opened(evaluation(tmp_path / "run", islice(cycle(STORIES), 30), text="In Zürich.").name)
    page.set_viewport_size({"width": 340, "height": 600})
    page.locator(".scroll").first.evaluate("element => element.scrollLeft = 500")
    expect(page.locator("tbody th")).to_be_in_viewport(ratio=0.9)
    page.fill("#search", "zurich 2")
    expect(page.locator("#list button").first).to_contain_text("Question 2?")
    page.locator("#list button").nth(1).click()
    expect(page.locator("h3")).to_be_in_viewport()
    assert {"passage_em", "f1", "rounds", *STORIES} <= set(page.locator("dt").all_text_contents())


def test_html_in_a_passage_shows_as_text(opened, tmp_path):
    page = opened(evaluation(tmp_path / "<i>run", [WRONG], text=HOSTILE).name)
    expect(page.locator(".kept").first).to_contain_text(HOSTILE)
    for place in ("h3", ".query", ".ending"):
        expect(page.locator(place).first).to_contain_text(HOSTILE[:60])
    expect(page.locator("tbody th")).to_have_text("<i>run")
    assert (page.locator("img, i").count(), page.title()) == (0, "imrag report")


def test_a_name_stays_text_in_the_charts(opened, tmp_path):
    name = '<b>a<br><a href="x">&amp;'
    page = opened(evaluation(tmp_path / name, [RIGHT, WRONG], curve=[0.5]).name)
    for place in ("#curves title", "#scatter title", "#systems", "#bars > span"):
        assert name in page.locator(place).first.text_content()
    assert page.locator("#charts a, #errors a").count() == 0


def test_the_viewer_shows_reflection_scores_and_disputed_tokens(opened, succeeds, tiny, tmp_path):
    small = ["data=encyclopedia", "data.eval_size=2", "reward=none", "answerer.max_new_tokens=4"]
    for agent, extra in [("self_rag", ["agent.threshold=0"]), ("tok_rag", [])]:
        succeeds("eval", f"agent={agent}", *small, f"answerer.model={tiny['llama']}", *extra, f"out={agent}")
    page = opened("self_rag", "tok_rag")

    def shown(selector):
        return [float(text.replace("−", "-")) for text in page.locator(selector).all_text_contents()]

    segments = lines(tmp_path / "self_rag/monologues.jsonl")[0]["segments"]
    assert shown(".segment .own td:last-child") == [round(segment["score"], 2) for segment in segments]
    assert shown(".segment .rival td:nth-child(3)") == [round(r["relevance"], 2) for s in segments for r in s["rivals"]]
    disputes = lines(tmp_path / "tok_rag/monologues.jsonl")[0]["disputes"]
    cosines = [round(dispute[key], 2) for dispute in disputes for key in ("cos_retrieved", "cos_llm")]
    assert shown(".disputes td:nth-last-child(-n+2)") == cosines != []


def test_the_page_shows_each_steps_rollouts_as_text(opened, tmp_path):
    actions = [{"prompt": HOSTILE, "action": "<pad>", "reward": 0.5, "advantage": gain} for gain in (-0.25, None)]
    steps = [{"step": n, "question": f"Question {n}?", "episodes": [actions[:n]]} for n in (1, 2)]
    write_jsonl(evaluation(tmp_path / "run", [RIGHT]) / "stages/ppo/rollouts.jsonl", steps)
    page = opened("run")
    page.select_option("#step", "2")
    judged = ["Action 1reward +0.50, advantage −0.25", "Action 2reward +0.50, not trained on"]
    expect(page.locator(".action .head")).to_have_text(judged)
    expect(page.locator(".action .written").first).to_have_text("<pad>")
    page.get_by_text("Prompt", exact=True).first.click()
    expect(page.locator(".action .raw:visible").first).to_have_text(HOSTILE)


def test_a_whole_dev_set_puts_only_one_page_of_questions_in_the_document(opened, tmp_path):
    page = opened(evaluation(tmp_path / "all", islice(cycle(STORIES), 7405)).name)
    page.click("#next")
    expect(page.locator("#count")).to_have_text("41–80 of 7405")
    assert page.locator("*").count() < 600
    page.fill("#search", "word7404x0")
    expect(page.locator("h3")).to_contain_text("Question 7404?")
