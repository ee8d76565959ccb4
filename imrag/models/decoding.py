"""Batched decoding that records what PPO needs.

It does not use `generate`, which applies a checkpoint's top-k, top-p and penalties: PPO must sample from exactly
the distribution that it scores.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor

from imrag.models import continuous_batching
from imrag.models.batching import in_halves, map_by_length
from imrag.models.language_model import Ids, LanguageModel, distinct_rows
from imrag.models.stream import ModuleStream, PrefixCache, open_stream
from imrag.types import Transition


def decode(
    model: LanguageModel,
    prompts: Sequence[Ids],
    *,
    max_new_tokens: int,
    batch_size: int,
    temperature: float = 0.0,
    stop: Callable[[Sequence[int]], bool] = lambda _: False,
    prefixes: PrefixCache | None = None,
) -> list[Transition]:
    """Returns one action for each prompt: greedy at temperature 0, else sampled. `stop` sees an action's ids so far."""
    if temperature and prompts and continuous_batching.serves(model):
        return continuous_batching.sample(model, prompts, max_new_tokens, batch_size, temperature, stop)
    work = partial(_decode, model, max_new_tokens, temperature, stop, prefixes)
    # Threads would draw their random numbers in no fixed order, so sampling is not split.
    if model.uses_fast_t5 and not temperature:
        work = partial(_decode_in_halves, model, work)
    # One autocast region keeps its bf16 copies of the weights from token to token.
    with model.hardware.autocast(training=temperature > 0) if model.uses_fast_t5 else nullcontext():
        return map_by_length(work, prompts, prompts, batch_size)


def _decode_in_halves(
    model: LanguageModel, work: Callable[[list[Ids]], list[Transition]], prompts: list[Ids]
) -> list[Transition]:
    # These two change the model, so the halves must find them done.
    model.activate()
    model.int8_layers()
    distinct, places = distinct_rows(prompts)
    actions = in_halves(work, distinct)
    return [actions[place] for place in places]


@torch.no_grad()
def _decode(
    model: LanguageModel,
    max_new_tokens: int,
    temperature: float,
    stop: Callable[[Sequence[int]], bool],
    prefixes: PrefixCache | None,
    prompts: list[Ids],
) -> list[Transition]:
    # Each distinct prompt is read once; `rows` maps the live actions to rows of the stream.
    distinct, places = distinct_rows(prompts)
    stream = open_stream(model, distinct, sampling=temperature > 0, prefixes=prefixes)
    rows = torch.tensor(places, device=model.device)
    live = list(range(len(prompts)))
    written: list[list[tuple[int, float, float, float]]] = [[] for _ in prompts]
    for _ in range(max_new_tokens):
        logits, values = stream.step()
        log_probs = (logits if temperature in (0, 1) else logits / temperature).log_softmax(-1)
        probs = log_probs.exp()
        entropies = -(probs * log_probs.clamp(min=-1e4)).sum(-1)
        tokens = _sample(probs, rows) if temperature else log_probs.argmax(-1)[rows]
        figures = (tokens, log_probs[rows, tokens], entropies[rows], values[rows])
        columns = zip(*(figure.tolist() for figure in figures), strict=True)
        for index, column in zip(live, columns, strict=True):
            written[index].append(column)
        actions = [[column[0] for column in written[index]] for index in live]
        going = [place for place, ids in enumerate(actions) if ids[-1] not in model.end_ids and not stop(ids)]
        if prefixes is not None and isinstance(stream, ModuleStream):
            for place in set(range(len(live))).difference(going):
                stream.remember(int(rows[place]), (*prompts[live[place]], *actions[place][:-1]))
        if not going:
            break
        rows = stream.extend(rows[going], tokens[going])
        live = [live[place] for place in going]
    return [_transition(prompt, action) for prompt, action in zip(prompts, written, strict=True)]


def _transition(prompt: Ids, tokens: list[tuple[int, float, float, float]]) -> Transition:
    ids, log_probs, entropies, values = zip(*tokens, strict=True)
    return Transition(prompt_ids=prompt, action_ids=ids, log_probs=log_probs, entropies=entropies, values=values)


def _sample(probs: Tensor, rows: Tensor) -> Tensor:
    """Samples by inverse CDF, with one random number a row. `multinomial` draws one for every token id."""
    cumulative = probs.cumsum(-1)[rows]
    draws = (1 - torch.rand(len(rows), 1, device=probs.device)) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, draws)[:, 0]
