"""Tiny real models, small data and ways to run the command."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
import transformers as hf
from fpdf import FPDF
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from imrag.data.encyclopedia import generate
from imrag.index.corpus import Corpus
from imrag.protocols import Search
from imrag.types import Hit, Labels, Monologue, Passage, Question, Round

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the HotpotQA samples beside the checkout")
FAMILIES = ["t5", "llama"]
COMMAND = [sys.executable, "-c", "import sys; from imrag.experiments.cli import main; sys.exit(main())"]
CHAT = (
    "{% for m in messages %}<user>{{ m.content }}</s>{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}"
)


def _tokenizer(family):
    texts = [str(p) + e.question.text for e in generate(train_size=60).train for p in e.paragraphs]
    texts += ["search: answer now question: found: step 1: 2: 3: red blue apple sky which colour"] * 200
    inner = Tokenizer(models.BPE())
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    specials = ["<pad>", "</s>", "<user>", "<assistant>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=520, special_tokens=specials, initial_alphabet=alphabet)
    inner.train_from_iterator(texts, trainer)
    if family == "t5":
        inner.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    if family == "reader":
        pair = {"single": "</s> $A", "pair": "</s> $A </s> $B:1", "special_tokens": [("</s>", 1)]}
        inner.post_processor = processors.TemplateProcessing(**pair)
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=inner, pad_token="<pad>", eos_token="</s>", model_max_length=512
    )
    tokenizer.chat_template = CHAT if family == "llama" else None
    return tokenizer


def make_model(family, folder, layers=1):
    """A randomly initialised model, with dropout and sampling settings that the product must ignore."""
    torch.manual_seed(0)
    tokenizer = _tokenizer(family)
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1}
    size = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": layers, "num_attention_heads": 2}
    if family == "t5":
        config = hf.T5Config(
            **ids, d_model=32, d_kv=16, d_ff=64, num_layers=layers, num_heads=2, decoder_start_token_id=0
        )
        model = hf.T5ForConditionalGeneration(config)
    elif family == "llama":
        model = hf.LlamaForCausalLM(hf.LlamaConfig(**ids, **size, attention_dropout=0.1, initializer_range=0.2))
    elif family == "gpt2":
        model = hf.GPT2LMHeadModel(hf.GPT2Config(**ids, bos_token_id=1, n_embd=32, n_layer=layers, n_head=2))
    elif family == "mistral":
        window = {"sliding_window": 60, "num_key_value_heads": 1, "initializer_range": 0.2}
        model = hf.MistralForCausalLM(hf.MistralConfig(**ids, **size, **window))
    elif family == "reranker":
        model = hf.BertForSequenceClassification(hf.BertConfig(**ids, **size, num_labels=1, initializer_range=0.5))
    elif family == "entailment":
        classes = dict(enumerate(["contradiction", "entailment", "neutral"]))
        model = hf.BertForSequenceClassification(hf.BertConfig(**ids, **size, id2label=classes, initializer_range=0.5))
    elif family == "reader":
        model = hf.BertForQuestionAnswering(hf.BertConfig(**ids, **size))
    else:
        model = hf.BertModel(hf.BertConfig(**ids, **size))
    if family == "llama":
        # An adapter cannot change the head, so the head must already be able to give a sharp distribution.
        model.model.norm.weight.data *= 3
    if model.can_generate():
        model.generation_config.update(do_sample=True, top_k=2, top_p=0.5, repetition_penalty=2.0)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def tiny_recipe(tiny, family, lora=False, precision="fp32"):
    """Overrides that shrink the demo to seconds. In bf16 they would be slower, and differ between processors."""
    rank = 8 if lora else "null"
    return [
        "experiment=demo",
        "data=encyclopedia",
        "agent.max_rounds=3",
        # A model of this size often writes no valid action, and would then never search.
        "agent.writes_first_query=false",
        f"precision={precision}",
        *(
            f"{role}.{key}"
            for role in ("questioner", "answerer")
            for key in (f"model={tiny[family]}", f"lora_rank={rank}")
        ),
        f"reward.progress.model={tiny['encoder']}",
        "reward.progress.floor=0.999",
        "data.train_size=40",
        "data.eval_size=12",
        "questioner.max_new_tokens=10",
        "answerer.max_new_tokens=6",
        "stages.after_warmup.enabled=false",
        "stages.warmup.epochs=12",
        "stages.warmup.batch_size=8",
        "stages.warmup.learning_rate=0.01",
        "stages.warmup.save_every=10",
        "stages.answerer.epochs=4",
        "stages.answerer.save_every=4",
        "algorithm.steps=4",
        "algorithm.questions_per_step=4",
        "algorithm.validate_every=2",
        "algorithm.save_every=2",
    ]


def imrag(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


UNTRAINED = ["run=null", "agent.max_rounds=2", "agent.writes_first_query=false"]


def tiny_assistant(tiny):
    """Overrides that give `ask` and `serve` an untrained agent of two rounds, with tiny models."""
    return [
        *UNTRAINED,
        f"answerer.model={tiny['t5']}",
        "answerer.max_new_tokens=4",
        f"refiner.model={tiny['reranker']}",
        f"check.model={tiny['reranker']}",
        f"check.reader.model={tiny['reader']}",
        f"check.verifier={tiny['t5']}",
    ]


@contextmanager
def serving(*arguments, **variables):
    """`imrag serve` in a process of its own, on a free port unless one is named. Yields its address and the process."""
    command = [*COMMAND, "serve", "port=0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Serving on http://127.0.0.1:")
            yield line.split()[-1], process
        finally:
            process.kill()


@contextmanager
def answering(reply):
    """A server on loopback that gives each request `reply(path, body, headers)`: a status, and JSON or bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            status, content = reply(self.path, body, self.headers)
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            # On a closed socket its thread would spin, and slow every later test.
            server.shutdown()


def load(path):
    return json.loads(Path(path).read_text())


def flip(path):
    """Changes one bit near the end of a file."""
    content = bytearray(path.read_bytes())
    content[-5] ^= 1
    path.write_bytes(content)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def assert_same_run(one, other):
    for name in ("warmup/questioner", "ppo/questioner", "answerer/answerer"):
        weights = [load_file(run / "stages" / f"{name}.safetensors") for run in (one, other)]
        torch.testing.assert_close(*weights, rtol=0, atol=0)
    # The log covers the last step's policy, value head and optimiser, whichever checkpoint was best.
    assert any(row.get("grad_norm") for row in lines(one / "stages/ppo/log.jsonl")[-3:])
    for name in ("stages/ppo/log.jsonl", "monologues.jsonl", "predictions.json", "metrics.json"):
        assert (one / name).read_text() == (other / name).read_text()


def official(example):
    return {
        "_id": example.question.id,
        "question": example.question.text,
        "answer": example.labels.answer,
        "type": example.type,
        "level": example.level,
        "supporting_facts": [list(fact) for fact in example.labels.supporting_facts],
        "context": [[p.title, list(p.sentences)] for p in example.paragraphs],
    }


def write(path, value):
    path.write_text(json.dumps(value))
    return path


def pdf(path, *pages, password=None):
    document = FPDF()
    if password:
        document.set_encryption(owner_password=password, user_password=password)
    document.set_font("helvetica")
    for text in pages:
        document.add_page()
        document.multi_cell(0, 8, text)
    document.output(path)


def passage(title, *sentences):
    return Passage(title=title, sentences=sentences)


def corpus(*passages):
    return Corpus(name="test", passages=passages)


def search(query, *evidence, question="?"):
    return Search(query=query, question=Question(id="q", text=question), evidence=evidence)


def labels(*gold, answer="x"):
    return Labels(answer=answer, supporting_facts=tuple((p.title, 0) for p in gold), gold=gold)


def monologue(*rounds, question="which one?", query="q"):
    """Each round is a list of candidates, of which the first is kept."""
    return Monologue(
        question=Question(id="q", text=question),
        rounds=[
            Round(query=query, candidates=tuple(Hit(passage=p, score=1.0) for p in found), kept=tuple(found[:1]))
            for found in rounds
        ],
    )
