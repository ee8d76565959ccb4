import json
from dataclasses import replace

import pytest
import torch
from scipy.spatial.distance import jensenshannon
from transformers import AutoModelForCausalLM

from helpers import lines, load, make_model, passage
from imrag.agents.tok_rag.arbitration import Arbiter
from imrag.agents.tok_rag.step_tables import step_tables
from imrag.agents.tok_rag.steps import token_rows
from imrag.agents.tok_rag.trials import Trial
from imrag.agents.tok_rag.two_streams import TwoStreams
from imrag.data.encyclopedia import generate
from imrag.models.decoding import decode
from imrag.reasoner.answerer import Answerer
from imrag.types import Monologue

EXAMPLES = generate(train_size=5, eval_size=4).eval
SMALL = ["data=encyclopedia", "data.train_size=5", "data.eval_size=6", "reward=none", "answerer.max_new_tokens=5"]


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    return {family: make_model(family, folder / family, layers=5) for family in ("llama", "gpt2", "mistral")}


def monologues():
    """Of unlike lengths, so that a batch is padded."""
    return [Monologue(question=e.question, chosen=e.paragraphs[: 1 + n % 3]) for n, e in enumerate(EXAMPLES)]


def uncached(module, with_passages, without, retrieved, arbiter, steps):
    """The method as docs/other_methods.md states it: one question, a whole forward pass for every token."""
    table, written, disputes = module.get_input_embeddings().weight, [], []
    norm = module.transformer.ln_f if hasattr(module, "transformer") else module.model.norm
    while len(written) < steps and written[-1:] != [module.config.eos_token_id]:
        outputs = [
            module(torch.tensor([[*prompt, *written]]), output_attentions=True, output_hidden_states=True)
            for prompt in (with_passages, without)
        ]
        p_rag, p_llm = (output.logits[0, -1].softmax(-1) for output in outputs)
        token = int(p_rag.argmax())
        if token != p_llm.argmax():
            lenses = [
                [module.lm_head(norm(h[0, -1])) for h in o.hidden_states[:-1]] + [o.logits[0, -1]] for o in outputs
            ]
            last = len(lenses[0]) - 1
            layers = range(1, last + 1)
            rows = {n: outputs[0].attentions[n - 1][0, :, -1].mean(0) for n in layers}
            f = {n: row[retrieved] / row[1:].sum() for n, row in rows.items()}
            c = [{n: jensenshannon(z[n - 1].softmax(-1), z[n].softmax(-1)) ** 2 for n in layers} for z in lenses]
            g = {n: abs(c[0][n] - c[1][n]) for n in layers}
            parting = next((n for n in layers if g[n] > arbiter.layer_threshold), max(g, key=g.get))
            attentive = max(layers, key=lambda n: f[n].sum())
            layer = attentive if arbiter.rule == "support" else (attentive + parting) // 2
            risen = (lenses[0][last] - lenses[0][min(layer, last - 1)]).argmax()
            words = table[[with_passages[place] for place in retrieved]]
            product = f[layer] * (words @ table[risen] / table.shape[1] ** 0.5).softmax(-1)
            p_r = product.softmax(-1) if arbiter.normalise == "softmax" else product / product.sum()
            cosines = [float(torch.cosine_similarity(p_rag @ table, w, dim=0)) for w in (p_r @ words, p_llm @ table)]
            disputes.append((len(written), layer, *cosines))
            other = int(p_llm.argmax())
            shares = [
                sum(p for p, n in zip(p_r, retrieved, strict=True) if with_passages[n] == t) for t in (token, other)
            ]
            if arbiter.rule == "support":
                token = other if shares[1] > shares[0] and p_llm.max() > p_rag.max() else token
            else:
                token = token if cosines[0] > cosines[1] else other
        written.append(token)
    return written, disputes


@pytest.mark.parametrize(
    ("family", "arbiter"),
    [
        ("llama", Arbiter()),
        ("llama", Arbiter(rule="similarity", layer_threshold=0.1, normalise="softmax")),
        ("llama", Arbiter(rule="similarity", layer_threshold=9.0)),
        ("gpt2", Arbiter(rule="similarity", layer_threshold=1e-5)),
        ("mistral", Arbiter()),
    ],
)
@torch.no_grad()
def test_cached_batched_decoding_equals_the_plain_method(deep, models, family, arbiter):
    answerer = Answerer(models=models, model=deep[family], max_new_tokens=6)
    usual = answerer.language_model.module.config._attn_implementation
    module = AutoModelForCausalLM.from_pretrained(deep[family], attn_implementation="eager").eval()
    drafts = TwoStreams(answerer, arbiter).write(monologues())
    assert any(draft.disputes for draft in drafts)
    for draft in drafts:
        marks = draft.with_passages.passage_marks(answerer.language_model.tokenizer)
        retrieved = [place for place, mark in enumerate(marks) if mark]
        written, disputes = uncached(module, draft.with_passages.ids, draft.without.ids, retrieved, arbiter, 6)
        assert draft.written == written
        found = [(d.position, d.layer, d.cos_retrieved, d.cos_llm) for d in draft.disputes]
        assert found == [pytest.approx(dispute, abs=1e-3) for dispute in disputes]
    assert answerer.language_model.module.config._attn_implementation == usual


@pytest.mark.parametrize(("rule", "prompt"), [("rag", "with_passages"), ("llm", "without")])
def test_a_forced_rule_gives_that_streams_greedy_output(deep, models, rule, prompt):
    answerer = Answerer(models=models, model=deep["llama"], max_new_tokens=8)
    drafts = TwoStreams(answerer, Arbiter(rule=rule)).write(monologues())
    alone = decode(answerer.language_model, [getattr(d, prompt).ids for d in drafts], max_new_tokens=8, batch_size=1)
    assert [tuple(draft.written) for draft in drafts] == [transition.action_ids for transition in alone]
    assert {dispute.chosen for draft in drafts for dispute in draft.disputes} == {rule}


def test_with_no_passages_it_is_closed_book_decoding(deep, models):
    answerer = Answerer(models=models, model=deep["llama"], max_new_tokens=8)
    mixed = [replace(m, chosen=m.chosen if n % 2 else ()) for n, m in enumerate(monologues())]
    closed = [Monologue(question=m.question) for m in mixed]
    TwoStreams(answerer, Arbiter(rule="rag")).answer(mixed)
    answerer.answer(closed)
    assert [m.answer == c.answer and not m.disputes for m, c in zip(mixed, closed, strict=True)] == [True, False] * 2


def test_the_baseline_rule_takes_the_more_confident_stream(deep, models):
    answerer = Answerer(models=models, model=deep["llama"], max_new_tokens=8)
    drafts = TwoStreams(answerer, Arbiter(rule="confidence")).write(monologues())
    seen = {(d.p_rag > d.p_llm, d.chosen) for draft in drafts for d in draft.disputes}
    assert seen == {(True, "rag"), (False, "llm")}
    piece = answerer.language_model.tokenizer.piece
    assert all(piece(w.written[d.position]) == getattr(d, d.chosen) for w in drafts for d in w.disputes)


@pytest.mark.parametrize("budget", [90, 512])
def test_the_retrieved_tokens_are_the_passages_and_nothing_else(tiny, models, budget):
    answerer = Answerer(models=models, model=tiny["llama"], max_prompt_tokens=budget)
    passages = (passage("Red", "apple </s> sky.", " Question: which colour" * 9), passage("Blue", "sky"))
    prompt = answerer.prompt(Monologue(question=EXAMPLES[0].question, chosen=passages))
    marks = prompt.passage_marks(answerer.language_model.tokenizer)
    marked = answerer.language_model.tokenizer.inner.decode(
        [id_ for id_, mark in zip(prompt.ids, marks, strict=True) if mark]
    )
    assert "".join(marked.split()) == "".join("".join(prompt.shown).split())
    assert prompt.trimmed == (budget == 90)


def test_it_runs_as_an_agent_and_as_im_rags_answerer(deep, succeeds, tmp_path):
    shared = [*SMALL, f"answerer.model={deep['llama']}"]
    assert "their chances are" in succeeds("eval", "agent=tok_rag", *shared, "out=tok").out
    succeeds("eval", "agent=rag", "answerer=tok_rag", *shared, "out=same")
    assert load(tmp_path / "same/predictions.json") == load(tmp_path / "tok/predictions.json")
    succeeds("eval", "questioner=question_and_passage", "answerer=tok_rag", "answerer.lora_rank=2", *shared, "out=im")
    records = lines(tmp_path / "im/monologues.jsonl")
    assert all(len(record["rounds"]) == 5 for record in records)
    disputes = [dispute for record in records for dispute in record["disputes"]]
    assert disputes
    for d in disputes:
        assert (d["chosen"] == "llm") == (d["share_llm"] > d["share_rag"] and d["p_llm"] > d["p_rag"])


def test_an_encoder_decoder_is_refused_at_once(tiny, fails):
    assert "decoder-only" in fails("eval", "agent=tok_rag", *SMALL, f"answerer.model={tiny['t5']}")


def test_the_study_reads_each_question_at_each_share_of_hard_negatives(deep, succeeds, tmp_path):
    arguments = [
        "train",
        "agent=tok_rag",
        "+stages=tok_rag_study",
        *SMALL,
        f"answerer.model={deep['llama']}",
        "out=run",
    ]
    printed = succeeds(*arguments, "stages.study.rules=[similarity,rag,llm]").out
    assert all(text in printed for text in ("Telling which stream", "similarity less plain RAG", "times plain RAG"))
    answers = {}
    for row in lines(tmp_path / "run/stages/study/study.jsonl"):
        answers.setdefault((row.get("reader"), row["negatives"]), []).append(row.get("answer"))
    for share in (0.0, 0.5, 1.0):
        assert answers["rag", share] == answers["plain RAG", share]
        assert answers["llm", share] == answers["closed book", None]
    assert len({json.dumps(answers["plain RAG", share]) for share in (0.0, 0.5, 1.0)}) == 3


@pytest.mark.parametrize("family", ["llama", "mistral"])
def test_one_pass_gives_the_margins_that_decoding_would_meet(deep, models, family, monkeypatch):
    answerer, arbiter, example = (
        Answerer(models=models, model=deep[family], max_new_tokens=8),
        Arbiter(rule="similarity"),
        EXAMPLES[0],
    )
    trial = Trial(question=example.question, labels=example.labels, share=0.0, passages=example.paragraphs[:2])
    (draft,) = TwoStreams(answerer, arbiter).write([trial.monologue()])
    # A random model predicts no gold text, so the script is what the rule itself wrote.
    monkeypatch.setattr(answerer, "target", lambda _: (*draft.written, 1))
    rows = list(token_rows(answerer, arbiter, trial))
    assert len(rows) == len(draft.disputes) > 1
    for row, d in zip(rows, draft.disputes, strict=True):
        margins, found = row["margins"], (row["position"], row["quantities"]["3: l*"], row["rag_is_right"])
        assert found == (d.position, d.layer, d.chosen == "rag")
        assert margins["rule=similarity"] == pytest.approx(d.cos_retrieved - d.cos_llm, abs=1e-3)
        assert margins["the more confident stream"] == pytest.approx(d.p_rag - d.p_llm, abs=1e-3)
    assert (
        len(
            {
                tuple(row["margins"][name] for row in rows)
                for name in margins
                if "6" not in name and "support" not in name
            }
        )
        == 8
    )


def test_a_steps_table_sets_each_rule_against_plain_rag():
    tokens = [("a", True, 2), ("a", True, -1), ("b", False, -2), ("b", False, -3)]
    rows = [
        {"id": id_, "negatives": 1.0, "rag_is_right": right, "margins": {"rule": margin}, "quantities": {"l": margin}}
        for id_, right, margin in tokens
    ]
    _, misled, means = step_tables(rows)
    assert misled.rows == [["rule", "100.0 [100.0, 100.0]", "25.0", "75.0", "+25.0 [-50.0, 100.0]"]]
    assert means.rows == [["l", "-1.00"]]


def test_the_steps_are_tested_by_a_recipe(deep, succeeds, tmp_path):
    printed = succeeds(
        "train", "agent=tok_rag", "+stages=tok_rag_steps", *SMALL, f"answerer.model={deep['llama']}", "out=run"
    ).out
    assert f"All shares: {len(lines(tmp_path / 'run/stages/study/steps.jsonl'))} tokens" in printed


@pytest.mark.parametrize("rank", ["null", 4])
def test_both_streams_run_in_bf16(deep, succeeds, tmp_path, rank):
    model = [f"answerer.model={deep['llama']}", f"answerer.lora_rank={rank}"]
    succeeds("eval", *SMALL, "agent=tok_rag", *model, "dtype=bfloat16", "out=run")
    disputes = [dispute for record in lines(tmp_path / "run/monologues.jsonl") for dispute in record["disputes"]]
    assert disputes
    assert all(-1.01 < dispute["cos_retrieved"] < 1.01 for dispute in disputes)
