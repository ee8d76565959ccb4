"""Speculative RAG and Astute RAG: their steps against a scripted server, and whole runs on tiny models."""

import math
import re
from contextlib import contextmanager

import pytest
import torch

from helpers import FAMILIES, answering, corpus, lines, load, passage
from imrag.agents.astute_rag import AstuteRAG
from imrag.agents.speculative_rag import Draft, SpeculativeRAG
from imrag.models.prompts import Request
from imrag.reasoner.answerer import Answerer
from imrag.refiners.passthrough import PassThrough
from imrag.retrieval.bm25 import BM25
from imrag.types import Monologue, Question

QUESTION = Question(id="q", text="Which city?")
DATA = ["data=encyclopedia", "data.train_size=8", "data.eval_size=3", "data.validation=2", "reward=none"]


def searching(*passages):
    return {"retriever": BM25(corpus=corpus(*passages)), "refiner": PassThrough()}


def cities(*names):
    return [passage(f"Page {number}", f"The city is {name}.") for number, name in enumerate(names)]


@contextmanager
def model(script, *, gives_log_probs=True):
    """Yields a served Answerer and the prompts that it got. `script` returns a text and its probability."""
    prompts = []

    def reply(_, body, __):
        if body is None:
            return 404, {}
        if "logprobs" in body and not gives_log_probs:
            return 422, {"detail": "Unsupported fields in the request: {'logprobs'}"}
        prompts.append(body["messages"][0]["content"])
        text, p = script(prompts[-1])
        scored = {"logprobs": {"content": [{"token": text, "logprob": math.log(p)}]}} if "logprobs" in body else {}
        return 200, {"choices": [{"message": {"content": text}, **scored}]}

    with answering(reply) as url:
        yield Answerer(models=None, url=url, model="any"), prompts


def speculative(models, tiny, passages, **settings):
    return SpeculativeRAG(**searching(*passages), models=models, model=tiny["encoder"], **settings)


@pytest.mark.parametrize(
    ("trusted", "gives_log_probs", "winner"),
    [(["Graz"], True, "Graz"), (["Linz"], False, "Linz"), (["Graz", "Linz", "Wels"], True, "Wels")],
)
def test_the_verifier_chooses_without_passages_and_the_drafter_breaks_ties(
    models, tiny, trusted, gives_log_probs, winner
):
    def draft(prompt):
        city = re.search(r"The city is (\w+)", prompt)[1]
        return f"**{city}**\nBecause: It says {city}.", 0.9 if city == "Wels" else 0.3

    def verify(prompt):
        return "**Yes**" if any(city in prompt for city in trusted) else "No", 0.95

    with model(draft) as (drafter, _), model(verify, gives_log_probs=gives_log_probs) as (verifier, seen):
        passages = [passage("Which city", "Which city?"), *cities("Graz", "Wels", "Linz")]
        (found,) = speculative(models, tiny, passages, drafter=drafter, answerer=verifier, clusters=1).run([QUESTION])
    assert (found.answer, found.rounds[0].thought) == (winner, f"It says {winner}.")
    assert winner in found.evidence[1].text and len(found.evidence) == 4
    assert len(seen) == 3 and not any("The city is" in prompt for prompt in seen)


def test_each_subset_has_the_best_passage_and_one_of_each_cluster(models, tiny):
    reds, blues = ([passage(f"P{n}", f"{colour} " * 60) for n in range(3)] for colour in ("red", "blue"))
    drafter, best = Answerer(models=models, model=tiny["t5"]), passage("Best", "green")
    for drafts, expected in [(5, 5), (50, 9)]:
        agent = speculative(models, tiny, reds, drafter=drafter, answerer=drafter, clusters=2, drafts=drafts)
        subsets = agent.subsets(Monologue(question=QUESTION, chosen=(best, *reds, *blues)))
        assert len(set(subsets)) == len(subsets) == expected and subsets[0] == (best, reds[0], blues[0])
        assert all(first == best and red in reds and blue in blues for first, red, blue in subsets)
    assert agent.subsets(Monologue(question=QUESTION)) == [()]


def test_every_draft_holds_the_second_hop_however_low_it_ranks(models, tiny):
    hops = passage("Blue Hour", "Blue Hour is by Ida Moen."), passage("Ida Moen", "She was born in Hamar.")
    drafter = Answerer(models=models, model=tiny["t5"])
    agent = speculative(models, tiny, hops, drafter=drafter, answerer=drafter)
    subsets = agent.subsets(Monologue(question=QUESTION, chosen=(hops[0], *cities(*"ABCDEFGH"), hops[1])))
    assert len(subsets) == 3 and all(set(hops) <= set(subset) for subset in subsets)


def test_a_draft_without_reasons_quotes_the_sentence_that_holds_its_answer(models, tiny):
    pages = [passage("Styria", "Which city is first?", " Its capital is Graz.")]
    with model(lambda _: ("Graz", 0.9)) as (drafter, _):
        (found,) = speculative(models, tiny, pages, drafter=drafter, answerer=drafter).run([QUESTION])
    assert found.rounds[0].thought == "Styria: Its capital is Graz."


@pytest.mark.slow
@pytest.mark.parametrize("family", ["t5", "llama"])
def test_tuning_teaches_the_drafter_to_answer_and_a_saved_run_loads_it(tiny, succeeds, tmp_path, family):
    parts = [f"agent.drafter.model={tiny[family]}", f"answerer.model={tiny['t5']}", f"agent.model={tiny['encoder']}"]
    tuning = ["agent.drafter.lora_rank=null", "agent.drafter.max_new_tokens=48", "stages.drafter.epochs=400"]
    succeeds("train", "agent=speculative_rag", *DATA, *parts, *tuning, "stages.drafter.learning_rate=3e-3", "out=run")
    for name, more in {"again": [], "before": ["checkpoint=untrained"]}.items():
        succeeds("eval", "run=run", *more, "cache=other", f"out={name}")
    tuned, again, before = (
        [(record["answer"], record["rounds"][0]["thought"]) for record in lines(tmp_path / name / "monologues.jsonl")]
        for name in ("run", "again", "before")
    )
    assert tuned == again != before and load(tmp_path / "run/stages/drafter/stage.json")["loss"] < 0.5
    # A lent rationale starts with a title and a colon.
    assert all(": " in text for _, text in before)
    assert all(re.match(r"\w+( \w+)+: ", text) for _, text in tuned) == (family == "t5")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_local_verifier_adds_the_likelihood_of_the_draft_and_of_yes(models, tiny, family):
    verifier = Answerer(models=models, model=tiny[family])
    tokenizer, monologue = verifier.language_model.tokenizer, Monologue(question=QUESTION)

    @torch.no_grad()
    def log_probs(prompt, ids):
        prompt, ids = torch.tensor([tokenizer.prompt(prompt)]), torch.tensor([ids])
        if family == "t5":
            logits = verifier.language_model.module(input_ids=prompt, labels=ids).logits
        else:
            logits = verifier.language_model.module(input_ids=torch.cat([prompt, ids], 1)).logits[
                :, prompt.shape[1] - 1 : -1
            ]
        return logits.log_softmax(-1).gather(2, ids[..., None]).flatten()

    asked = [Request(lambda _: "Is it?")]
    p_yes = sum(float(log_probs("Is it?", tokenizer.encode(word)).sum().double().exp()) for word in ("Yes", "yes"))
    assert verifier.log_p_yes(asked) == pytest.approx([math.log(p_yes)], abs=1e-3)
    draft = Draft(monologue=monologue, passages=(), rationale="It is red.", answer="Graz")
    speculative(models, tiny, cities("Graz"), drafter=verifier, answerer=verifier).verify([draft])
    concluding = "Rationale: It is red.\nQuestion: Which city?\nShort answer:"
    reflect = (
        "Rationale: It is red.\nQuestion: Which city?\nAnswer: Graz\n"
        "Does the rationale support this answer to the question? Reply yes or no."
    )
    consistency = float(log_probs(concluding, tokenizer.target("Graz", 99)).sum())
    (reflection,) = verifier.log_p_yes([Request(lambda _: reflect)])
    assert draft.score == pytest.approx(consistency + reflection, abs=1e-3)


def astute(memory, passages, **settings):
    """The model reads a city off a passage, and in the end takes the one that its prompt names most."""

    def script(prompt):
        named = re.findall(r"The city is (\w+)", prompt)
        if "Write a short passage" in prompt:
            return memory, 1.0
        return max(named, key=named.count, default="unanswerable"), 1.0

    with model(script) as (answerer, prompts):
        (found,) = AstuteRAG(**searching(*passages), answerer=answerer, top_k=5, **settings).run([QUESTION])
    return found, prompts


def test_memory_joins_the_passages_that_agree_with_it_and_irrelevant_ones_are_dropped():
    passages = [*cities("Graz", "Linz"), passage("Zoo", "No city has as many llamas as this one has goats.")]
    found, prompts = astute("The city is Linz.", passages)
    assert found.answer == "Linz"
    assert found.rounds[0].thought == "Linz (external 2, internal 4); Graz (external 1)"
    assert "Page" not in prompts[0]
    assert found.evidence == passages
    found, prompts = astute("The city is Wels. The city is Wels.", passages, choose_by="model")
    assert found.answer == "Wels"
    assert "llamas" not in prompts[-1] and "internal 4" in prompts[-1]


def test_memory_loses_a_tie_and_wins_where_no_passage_answers():
    zoo = [passage("Zoo", "No city has more llamas.")]
    assert astute("The city is Linz.", cities("Graz"))[0].answer == "Graz"
    assert astute("The city is Linz.", zoo)[0].answer == "Linz"
    assert "Answer the question from the passages.\nPassage: Zoo" in astute("I do not know.", zoo)[1][-1]


def test_a_model_that_does_not_know_adds_no_passage_and_a_second_round_sees_the_first():
    found, prompts = astute("Sorry, I don’t know. The city is Linz?", cities("Graz", "Graz"), iterations=2)
    assert found.rounds[0].thought == "Graz (external 1, external 2)"
    assert ["Graz (external 1, external 2)" in prompt for prompt in prompts[1:5]] == [False, False, True, True]
    assert len(prompts) == found.usage.prompts == 5


def test_both_run_on_local_models_whatever_the_batch(succeeds, tiny, tmp_path):
    reader = ["answerer=flan_t5_small", f"answerer.model={tiny['t5']}", "answerer.max_new_tokens=3", "agent.top_k=3"]
    drafter = [
        f"agent.drafter.model={tiny['llama']}",
        f"agent.model={tiny['encoder']}",
        "agent.drafts=2",
        "agent.clusters=2",
    ]
    for name, more in [("astute_rag", []), ("speculative_rag", drafter)]:
        for size in (1, 8):
            out = f"out={name}{size}"
            succeeds("eval", *DATA, f"agent={name}", *reader, *more, f"stages.eval.chunk_size={size}", out)
        one, other = (lines(tmp_path / f"{name}{size}/monologues.jsonl") for size in (1, 8))
        assert one == other
        assert all(record["answer"] is not None and record["tokens"]["prompts"] >= 1 for record in one)


def test_a_drafter_can_be_served_and_an_answerer_is_needed(succeeds, fails, tiny, tmp_path):
    with model(lambda _: ("Graz", 0.5)) as (served, _):
        drafter = ["answerer@agent.drafter=openai", f"agent.drafter.url={served.url}", "agent.drafter.model=any"]
        local = [f"answerer.model={tiny['t5']}", "answerer.lora_rank=null", f"agent.model={tiny['encoder']}"]
        succeeds("eval", *DATA, "agent=speculative_rag", *drafter, *local, "out=run")
    assert {record["answer"] for record in lines(tmp_path / "run/monologues.jsonl")} == {"Graz"}
    assert "must be a language model" in fails("eval", *DATA, "agent=astute_rag", "answerer=none")
