"""Samples a decoder-only model through `transformers`' continuous batching, with its paged cache and CUDA graphs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from transformers import ContinuousBatchingConfig, GenerationConfig

from imrag.errors import ModelError
from imrag.models.batching import map_by_length
from imrag.models.language_model import Ids, LanguageModel
from imrag.models.packing import can_pack
from imrag.types import Transition

_PAGE = 256
_BATCH_TOKENS = 8192


def serves(model: LanguageModel) -> bool:
    return model.hardware.continuous_batching and not model.encoder_decoder and can_pack(model.module.config)


@torch.no_grad()
def sample(
    model: LanguageModel,
    prompts: Sequence[Ids],
    max_new_tokens: int,
    batch_size: int,
    temperature: float,
    stop: Callable[[Sequence[int]], bool],
) -> list[Transition]:
    """A fresh `GenerationConfig` keeps a checkpoint's top-k, top-p and penalties out of the distribution."""
    model.activate()
    ends = sorted(model.end_ids)
    generation = GenerationConfig(do_sample=True, temperature=temperature, top_k=0, eos_token_id=ends)
    # Left to itself, the cache would take all the memory that training needs.
    pages = sum(sorted((len(prompt) + max_new_tokens) // _PAGE + 2 for prompt in prompts)[-batch_size:])
    batching = ContinuousBatchingConfig(
        page_size=_PAGE,
        num_blocks=pages,
        max_batch_tokens=min(_BATCH_TOKENS, sum(map(len, prompts))),
        max_requests_per_batch=batch_size,
        return_logprobs=True,
        seed=int(torch.randint(2**31, ())),
    )
    module = model.module if model.adapter is None else model.module.get_base_model()
    done: dict[int, Transition] = {}
    with module.continuous_batching_context_manager(generation, continuous_batching_config=batching) as engine:
        for row in sorted(range(len(prompts)), key=prompts.__getitem__):
            engine.add_request(list(prompts[row]), str(row), max_new_tokens, streaming=True, eos_token_id=ends)
        while len(done) < len(prompts):
            result = engine.get_result(timeout=1)
            if (result is None and not engine.is_running()) or (result is not None and result.error):
                raise ModelError(f"continuous batching failed on {model.name}; add continuous_batching=false")
            if result is None or (row := int(result.request_id)) in done:
                continue
            ids = result.generated_tokens[: len(result.logprobs)]
            if (stopped := stop(ids)) or result.is_finished():
                size = next(n for n in range(1, len(ids) + 1) if stop(ids[:n])) if stopped else len(ids)
                done[row] = _transition(prompts[row], ids[:size], result.logprobs[:size])
                engine.cancel_request(result.request_id)
    return _with_values(model, [done[row] for row in range(len(prompts))], batch_size)


def _transition(prompt: Ids, ids: Sequence[int], log_probs: Sequence[float]) -> Transition:
    """The engine gives no entropy. A sampled token's surprise estimates it without bias."""
    return Transition(
        prompt_ids=prompt,
        action_ids=tuple(ids),
        log_probs=tuple(log_probs),
        entropies=tuple(-log_prob for log_prob in log_probs),
        values=(0.0,) * len(ids),
    )


def _with_values(model: LanguageModel, transitions: list[Transition], batch_size: int) -> list[Transition]:
    """Nor does it give hidden states, so PPO's values take one more forward pass."""
    if model.value_head is None:
        return transitions
    prompts = [transition.prompt_ids for transition in transitions]
    values = map_by_length(lambda batch: model.score(batch).values, transitions, prompts, batch_size)
    return [replace(t, values=tuple(own.tolist())) for t, own in zip(transitions, values, strict=True)]
