"""Times the Answerer beside CTranslate2, and the cross-encoder beside ONNX Runtime. Both have pretrained weights."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from imrag.models.cross_encoder import Pair
from imrag.models.decoding import decode
from imrag.models.language_model import Ids
from imrag.models.pool import Models
from imrag.reasoner.answerer import Answerer
from imrag.types import Monologue

from . import peer
from .meter import in_subprocess, peak_gb, seconds
from .turns import Row, Side, compare, count_matches

ANSWERER, RERANKER = "google/flan-t5-base", "cross-encoder/ms-marco-MiniLM-L6-v2"
_NEW_TOKENS, _PAIR_TOKENS, _BATCH, _PEER_BATCH = 24, 160, 32, 4


def _answers(prompts: Sequence[Ids], cache: Path) -> Row:
    model = Models(cache=cache, device="cpu").frozen_language_model(ANSWERER)
    write, written = partial(decode, model, max_new_tokens=_NEW_TOKENS, batch_size=_BATCH), []
    # The peer quantises as it loads, and we do on the first prompt.
    write([prompts[0][-8:]])
    spent = seconds(lambda: written.extend(write(prompts)))
    answers = [[id_ for id_ in action.action_ids if id_ not in model.end_ids] for action in written]
    return {
        "seconds": spent,
        "peak_gb": peak_gb(),
        "answers": list(map(model.tokenizer.inner.convert_ids_to_tokens, answers)),
    }


def _scores(pairs: Sequence[Pair]) -> Row:
    encoder = Models(cache=Path(), device="cpu").cross_encoder(RERANKER, _PAIR_TOKENS)
    encoder.logits(pairs[:1], _BATCH)
    return {"seconds": seconds(lambda: encoder.logits(pairs, _BATCH)), "peak_gb": peak_gb()}


def tables(
    monologues: Sequence[Monologue], models: Models, python: Path, turns: int
) -> Iterator[tuple[str, list[Row]]]:
    answerer, tokenizer = Answerer(models=models, model=ANSWERER), models.cross_encoder(RERANKER, 1).tokenizer
    prompts = [answerer.prompt(monologue).ids for monologue in monologues]
    tokens = list(map(answerer.language_model.tokenizer.inner.convert_ids_to_tokens, prompts))
    pairs = [(m.question.text, str(hit.passage)) for m in monologues for hit in m.rounds[0].candidates]
    rows = [dict(tokenizer(*pair, truncation=True, max_length=_PAIR_TOKENS)) for pair in pairs]

    with tempfile.TemporaryDirectory() as folder:

        def theirs(task: str, **job: Any) -> Side:
            job |= {"task": task, "folder": folder, "threads": torch.get_num_threads()}
            return partial(peer.measure, python, "peer_engines", job)

        theirs("convert", answerer=ANSWERER, reranker=RERANKER)()
        sides: dict[str, Side] = {
            "CTranslate2, int8, a replica on each core": theirs(
                "ctranslate2", tokens=tokens, new_tokens=_NEW_TOKENS, batch_size=_PEER_BATCH
            ),
            "imrag": partial(in_subprocess, _answers, prompts, models.cache),
        }
        yield "The Answerer, prompts a second", count_matches(compare(sides, len(prompts), turns), "answers")
        sides = {
            "ONNX Runtime, int8": theirs("onnxruntime", rows=rows),
            "imrag": partial(in_subprocess, _scores, pairs),
        }
        yield "The cross-encoder, pairs a second", compare(sides, len(pairs), turns)
