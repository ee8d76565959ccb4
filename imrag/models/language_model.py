"""One role's language model: a model of its own, or a LoRA adapter on a shared base."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from imrag.models.tokenizer import Tokenizer
from imrag.models.weights import Trainable
from imrag.types import Transition

Ids = tuple[int, ...]
Row = TypeVar("Row")


@dataclass(frozen=True, kw_only=True)
class Scored:
    """For each action of a batch, a vector over its tokens."""

    log_probs: list[Tensor]
    values: list[Tensor]


class LanguageModel(Trainable):
    def __init__(self, module: Any, tokenizer: Tokenizer, adapter: str | None = None) -> None:
        self.module = module
        self.tokenizer = tokenizer
        self.adapter = adapter
        self.value_head: nn.Linear | None = None
        self.added_ids: list[int] = []
        """Tokens that its checkpoint lacks."""
        self.encoder_decoder = bool(module.config.is_encoder_decoder)
        ends = module.generation_config.eos_token_id
        self.end_ids = {tokenizer.inner.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}

    @property
    def name(self) -> str:
        return str(self.module.config.name_or_path)

    @property
    def device(self) -> torch.device:
        return torch.device(self.module.device)

    @property
    def max_positions(self) -> int | None:
        """None for a model with relative positions, such as T5."""
        return getattr(self.module.config, "max_position_embeddings", None)

    def can_read(self, prompt_tokens: int, new_tokens: int) -> bool:
        needed = prompt_tokens + (0 if self.encoder_decoder else new_tokens)
        return self.max_positions is None or needed <= self.max_positions

    def activate(self) -> None:
        """Make this role's adapter the one that the shared base runs and trains."""
        if self.adapter is not None and self.module.active_adapter != self.adapter:
            self.module.set_adapter(self.adapter)

    def weights(self) -> dict[str, nn.Parameter]:
        """What training changes, by names that leave out the adapter's own."""
        named = self.module.named_parameters()
        if self.adapter is None:
            return dict(named)
        mark = f".{self.adapter}."
        return {f"{name}.".replace(mark, ".")[:-1]: weight for name, weight in named if mark in f"{name}."}

    def frozen_copy(self) -> "LanguageModel":
        """The model as it is now. Under LoRA that costs one more adapter, not another base."""
        if self.adapter is None:
            return LanguageModel(copy.deepcopy(self.module).requires_grad_(False), self.tokenizer)
        frozen = LanguageModel(self.module, self.tokenizer, f"{self.adapter}_frozen")
        if frozen.adapter not in self.module.peft_config:
            self.module.add_adapter(frozen.adapter, self.module.peft_config[self.adapter])
        frozen.assign(self.weights())
        return frozen

    def add_value_head(self) -> nn.Linear:
        """It starts at zero, so that it adds no noise to the first advantages."""
        self.value_head = nn.Linear(self.module.get_output_embeddings().weight.shape[1], 1, device=self.device)
        nn.init.zeros_(self.value_head.weight)
        nn.init.zeros_(self.value_head.bias)
        return self.value_head

    def forward(self, **inputs: Any) -> tuple[Tensor, Tensor, Any]:
        """Logits and values at the positions that reach the output head, and the key-value cache."""
        self.activate()
        states: list[Tensor] = []
        # The head's input is the last hidden state, whatever the architecture calls it.
        hook = self.module.get_output_embeddings().register_forward_pre_hook(lambda _, args: states.append(args[0]))
        try:
            output = self.module(**inputs)
        finally:
            hook.remove()
        logits = output.logits.float()
        if self.value_head is None:
            return logits, logits.new_zeros(logits.shape[:2]), output.cache
        return logits, self.value_head(states[0].float()).squeeze(-1), output.cache

    def pad(self, rows: Sequence[Sequence[int]], *, left: bool = False) -> tuple[Tensor, Tensor]:
        """Ids and their mask. The padding id is arbitrary, since it is masked."""
        width = max(map(len, rows))
        ids = torch.zeros((len(rows), width), dtype=torch.long)
        mask = torch.zeros_like(ids)
        for index, row in enumerate(rows):
            span = slice(width - len(row), width) if left else slice(0, len(row))
            ids[index, span] = torch.tensor(row)
            mask[index, span] = 1
        return ids.to(self.device), mask.to(self.device)

    def encode(self, prompts: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """An encoder's states and mask for each prompt. Samples of one prompt share one pass."""
        self.activate()
        distinct, places = distinct_rows(prompts)
        ids, mask = self.pad(distinct)
        states = self.module.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        rows = torch.tensor(places, device=self.device)
        return states.index_select(0, rows), mask[rows]

    @property
    def decoder_start(self) -> int:
        return int(self.module.config.decoder_start_token_id)

    def score(self, transitions: Sequence[Transition], temperature: float = 1.0) -> Scored:
        """The log-probability of each action token, under the distribution that `decode` samples from."""
        pairs = [(transition.prompt_ids, transition.action_ids) for transition in transitions]
        # Samples of one prompt often agree, and are then scored once.
        distinct, rows = distinct_rows(pairs)
        prompts, actions = zip(*distinct, strict=True)
        targets, _ = self.pad(actions, left=not self.encoder_decoder)
        width = targets.shape[1]
        if self.encoder_decoder:
            states, mask = self.encode(prompts)
            shifted, _ = self.pad([(self.decoder_start, *action[:-1]) for action in actions])
            inputs = {"encoder_outputs": (states,), "decoder_input_ids": shifted}
            spans = [slice(0, len(action)) for action in actions]
        else:
            ids, mask = self.pad([(*p, *a[:-1]) for p, a in zip(prompts, actions, strict=True)], left=True)
            inputs = {"input_ids": ids, "position_ids": positions(mask), "logits_to_keep": width}
            spans = [slice(width - len(action), width) for action in actions]
        logits, values, _ = self.forward(**inputs, attention_mask=mask, use_cache=False)
        scaled = (logits[:, -width:] / temperature).flatten(0, 1)
        log_probs = -nn.functional.cross_entropy(scaled, targets.flatten(), reduction="none").view_as(targets)
        return Scored(
            log_probs=[log_probs[row, spans[row]] for row in rows],
            values=[values[row, -width:][spans[row]] for row in rows],
        )


def distinct_rows(rows: Sequence[Row]) -> tuple[list[Row], list[int]]:
    """The rows without repeats, and where each row stands among those."""
    places = {row: place for place, row in enumerate(dict.fromkeys(rows))}
    return list(places), [places[row] for row in rows]


def positions(mask: Tensor) -> Tensor:
    """Left padding must not shift a prompt's positions."""
    return (mask.cumsum(-1) - 1).clamp(min=0)
