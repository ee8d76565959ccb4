"""InFO-RAG's examples (arXiv 2402.18150): complete a sentence from text that holds it, damages it or lacks it."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

import torch
from torch import Tensor

from imrag.formats.blocks import sentences as split_sentences
from imrag.models.divergence import jensen_shannon
from imrag.models.language_model import LanguageModel
from imrag.models.prompts import Show
from imrag.models.tokenizer import Tokenizer
from imrag.types import Passage

MASK = "[MASK]"
_SENTENCES = 15
_FEWEST_WORDS = 4

Words = list[str]


class Kind(IntEnum):
    SELECT_AND_COPY = 0
    CORRECT_AND_COMPLETE = 1
    CONTEXTUAL_STIMULATION = 2


_SHARES = (0.2, 0.4, 0.4)


@dataclass(frozen=True, kw_only=True)
class Completion:
    kind: Kind
    context: Passage
    prefix: str
    target: str

    def render(self, show: Show) -> str:
        return f"Continue the sentence with the passage's help.\nPassage: {show(self.context)}\nSentence: {self.prefix}"


def text_at(passages: Sequence[Passage], row: int, tokenizer: Tokenizer, tokens: int) -> list[Words]:
    """Returns up to 15 consecutive sentences within `tokens`. They run on into later passages of the same title."""
    found: list[Words] = []
    for passage in passages[row : row + _SENTENCES]:
        if passage.title != passages[row].title:
            break
        sentences = passage.sentences if len(passage.sentences) > 1 else split_sentences(passage.text)
        for sentence in filter(str.strip, sentences):
            tokens -= len(tokenizer.encode(sentence))
            if tokens < 0 or len(found) == _SENTENCES:
                return found
            found.append(sentence.split())
    return found


def completion(model: LanguageModel, title: str, text: Sequence[Words], rng: random.Random) -> Completion | None:
    """Returns None for a text that is too short: one sentence is completed, and there must be another."""
    choices = [place for place, sentence in enumerate(text) if len(sentence) >= _FEWEST_WORDS]
    if len(text) < 2 or not choices:
        return None
    place, (kind,) = rng.choice(choices), rng.choices(list(Kind), _SHARES)
    chosen = text[place]
    cut = rng.randint(math.ceil(len(chosen) / 3), 2 * len(chosen) // 3)
    if kind is Kind.CORRECT_AND_COMPLETE:
        text = damaged(text, informativeness(model, title, text), rng)
    elif kind is Kind.CONTEXTUAL_STIMULATION:
        text = [*text[:place], *text[place + 1 :]]
    context = Passage(title=title, sentences=tuple(map(" ".join, text)))
    return Completion(kind=kind, context=context, prefix=" ".join(chosen[:cut]), target=" ".join(chosen[cut:]))


def damaged(text: Sequence[Words], scores: Sequence[Sequence[float]], rng: random.Random) -> list[Words]:
    """Picks 30% of each sentence's more informative half. It masks 50% of those, replaces 40% and keeps 10%."""
    others = [word for sentence in text for word in sentence]
    result = [list(sentence) for sentence in text]
    for sentence, own in zip(result, scores, strict=True):
        for place in sorted(range(len(own)), key=lambda place: -own[place])[: len(own) // 2]:
            if rng.random() < 0.3:
                (sentence[place],) = rng.choices([MASK, rng.choice(others), sentence[place]], (0.5, 0.4, 0.1))
    return result


def informativeness(model: LanguageModel, title: str, text: Sequence[Words]) -> list[list[float]]:
    """Scores each word by its most informative token: one that the late layers predict otherwise than the early."""
    pieces = [[model.tokenizer.encode(f" {word}") for word in sentence] for sentence in text]
    scores = iter(_divergences(model, title, [id_ for sentence in pieces for word in sentence for id_ in word]))
    return [[max(islice(scores, len(word)), default=0.0) for word in sentence] for sentence in pieces]


@torch.no_grad()
def _divergences(model: LanguageModel, title: str, ids: list[int]) -> list[float]:
    """Returns the largest Jensen-Shannon divergence between the last layer and one in the first half, for each id."""
    model.activate()
    opening = list(model.tokenizer.prompt(title[:100]))
    if model.encoder_decoder:
        rows = {"input_ids": opening, "decoder_input_ids": [model.decoder_start, *ids[:-1]]}
    else:
        rows = {"input_ids": opening + ids[:-1]}
    inputs = {name: torch.tensor([row], device=model.device) for name, row in rows.items()}
    norms = [part for part in model.module.get_decoder().children() if type(part).__name__.endswith("Norm")]
    config = model.module.config
    # A T5 with tied embeddings scales its states before the head.
    scale = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0
    with model.hardware.autocast(training=False):
        output = model.module(**inputs, use_cache=False, output_hidden_states=True)
        # The first state is the embedding, and the last has been through the norm already.
        _, *layers = output.decoder_hidden_states if model.encoder_decoder else output.hidden_states
        early = [norms[-1](states) if norms else states for states in layers[: max(1, len(layers) // 2)]]

        def read(states: Tensor) -> Tensor:
            return model.heads(scale * states[0, -len(ids) :])[0].softmax(-1)

        last = read(layers[-1])
        return torch.stack([jensen_shannon(last, read(states)) for states in early]).amax(0).tolist()
