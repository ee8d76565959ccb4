"""One role's language model: a model of its own, or a LoRA adapter on a shared base."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from imrag.models.cpu import t5
from imrag.models.cpu.int8 import Int8Layers
from imrag.models.hardware import Hardware, in_fp32
from imrag.models.identity import identity
from imrag.models.lora import other_modalities
from imrag.models.packing import lay_out, pad
from imrag.models.tokenizer import Tokenizer
from imrag.models.weights import Trainable
from imrag.runtime.files import digest
from imrag.types import Transition

Ids = tuple[int, ...]
Row = TypeVar("Row")

# This many tokens keep a CPU busy. More at once would only add padding.
_CPU_TOKENS = 1536
# A decoder runs in int8 from this many times the width at which an encoder does.
_WIDER_DECODER = 3


@dataclass(frozen=True, kw_only=True)
class Scored:
    """Each action of a batch has a vector over its tokens."""

    log_probs: list[Tensor]
    values: list[Tensor]


class LanguageModel(Trainable):
    def __init__(self, module: Any, tokenizer: Tokenizer, hardware: Hardware, adapter: str | None = None) -> None:
        self.module = module
        self.tokenizer = tokenizer
        self.hardware = hardware
        self.adapter = adapter
        self.value_head: nn.Linear | None = None
        self.added_ids: list[int] = []
        """Tokens that its checkpoint lacks."""
        self.frozen = False
        """Nothing trains it."""
        self.cache: Path | None = None
        self.uses_fast_t5 = hardware.tuned and module.config.model_type == "t5"
        self._int8: tuple[str, Int8Layers] | None = None
        self.encoder_decoder = bool(module.config.is_encoder_decoder)
        ends = module.generation_config.eos_token_id
        self.end_ids = {
            tokenizer.inner.eos_token_id,
            tokenizer.end_id,
            *(ends if isinstance(ends, list) else [ends]),
        } - {None}

    @property
    def name(self) -> str:
        return str(self.module.config.name_or_path)

    @property
    def checkpoint(self) -> str:
        """Names its version. An archive may give two folders' files the same sizes and times, so the path counts."""
        folder = Path(self.name)
        return identity(self.name) + (str(folder.resolve()) if folder.is_dir() else "")

    @property
    def device(self) -> torch.device:
        return torch.device(self.module.device)

    @property
    def max_positions(self) -> int | None:
        """It is None for a model with relative positions, such as T5."""
        return getattr(self.module.config.get_text_config(), "max_position_embeddings", None)

    def can_read(self, prompt_tokens: int, new_tokens: int) -> bool:
        needed = prompt_tokens + (0 if self.encoder_decoder else new_tokens)
        return self.max_positions is None or needed <= self.max_positions

    def activate(self) -> None:
        """Make this role's adapter the one that the shared base runs and trains."""
        if self.adapter is not None and self.module.active_adapter != self.adapter:
            self.module.set_adapter(self.adapter)

    def weights(self) -> dict[str, nn.Parameter]:
        """Returns the trained weights, under names that leave out the adapter's own."""
        named = self.module.named_parameters()
        if self.adapter is None:
            unused = other_modalities(self.module)
            return {name: weight for name, weight in named if not name.startswith(unused)}
        mark = f".{self.adapter}."
        return {f"{name}.".replace(mark, ".")[:-1]: weight for name, weight in named if mark in f"{name}."}

    def make_trainable(self) -> None:
        """Trained weights are fp32, since bf16 would round small steps away. An adapter's already are."""
        if self.adapter is None:
            self.module.float()

    def load(self, path: Path) -> None:
        self.make_trainable()
        super().load(path)

    def frozen_copy(self) -> "LanguageModel":
        """Returns the model as it is now. Under LoRA that costs one more adapter, not another base."""
        if self.adapter is None:
            return LanguageModel(copy.deepcopy(self.module).requires_grad_(False), self.tokenizer, self.hardware)
        frozen = LanguageModel(self.module, self.tokenizer, self.hardware, f"{self.adapter}_frozen")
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

    def forward(
        self, *, places: Tensor | None = None, training: bool = False, **inputs: Any
    ) -> tuple[Tensor, Tensor, Any]:
        """Returns logits, values and the KV cache. With `places`, only those reach the output head, as one row."""
        self.activate()
        states: list[Tensor] = []

        # The head's input is the last hidden state, whatever the architecture calls it.
        def before_head(_: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            states.append(args[0] if places is None else args[0].flatten(0, 1).index_select(0, places)[None])
            return states[-1], *args[1:]

        head = self.module.get_output_embeddings()
        with head.register_forward_pre_hook(before_head), self.hardware.autocast(training=training):
            output = self.module(**inputs)
        return output.logits.float(), self._values(states[0]), output.cache

    def heads(self, states: Tensor, int8: Int8Layers | None = None) -> tuple[Tensor, Tensor]:
        """Returns the logits and the values of last hidden states."""
        head = self.module.get_output_embeddings()
        return (int8(head, states) if int8 else head(states).float()), self._values(states)

    @in_fp32
    def _values(self, states: Tensor) -> Tensor:
        states = states.float()
        return states.new_zeros(states.shape[:-1]) if self.value_head is None else self.value_head(states)[..., 0]

    def changes(self) -> str:
        """Names what training has made of the checkpoint's weights. It is empty where they are known to be the same."""
        ups = (weight for name, weight in self.weights().items() if ".lora_A." not in name)
        return "" if self.frozen or (self.adapter and not any(up.any() for up in ups)) else self.sampled_digest()

    def int8_layers(self) -> Int8Layers | None:
        """They serve a tuned T5 until training changes its weights."""
        if not (self.uses_fast_t5 and self.hardware.quantises(self.module.config.d_model)):
            return None
        changes = self.changes()
        if self._int8 is None or self._int8[0] != changes:
            kept = None if changes else self.cache
            folder = kept and kept / "int8" / digest([self.checkpoint, *self.hardware.cache_key])
            self._int8 = changes, Int8Layers(self.module, folder)
        return self._int8[1]

    def for_decoder(self, int8: Int8Layers | None) -> Int8Layers | None:
        """In flan-t5-small an int8 decoder saves little, and changes a query for one question in ten."""
        return int8 if int8 and self.hardware.quantises(self.module.config.d_model // _WIDER_DECODER) else None

    def pad(self, rows: Sequence[Sequence[int]], *, left: bool = False) -> tuple[Tensor, Tensor]:
        return pad(rows, self.device, left=left)

    def encode(self, prompts: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """Returns an encoder's states and mask for each prompt. Samples of one prompt share one pass."""
        self.activate()
        distinct, places = distinct_rows(prompts)
        ids, mask = self.pad(distinct)
        size = max(1, _CPU_TOKENS // ids.shape[1]) if self.device.type == "cpu" else len(ids)
        pieces = []
        for some, real in zip(ids.split(size), mask.split(size), strict=True):
            width = int(real.sum(1).max())
            with self.hardware.autocast(training=False):
                read = self.module.get_encoder()(input_ids=some[:, :width], attention_mask=real[:, :width])
            pieces.append(nn.functional.pad(read.last_hidden_state, (0, 0, 0, ids.shape[1] - width)))
        rows = torch.tensor(places, device=self.device)
        return torch.cat(pieces).index_select(0, rows), mask[rows]

    @property
    def decoder_start(self) -> int:
        return int(self.module.config.decoder_start_token_id)

    def score(self, transitions: Sequence[Transition], temperature: float = 1.0, *, int8: bool = False) -> Scored:
        """Returns the log-probability of each action token, under the distribution that `decode` samples from.

        `int8` allows the faster arithmetic of greedy decoding, which has no gradients.
        """
        # Samples of one prompt often agree, and are then scored once.
        pairs, rows = distinct_rows([(transition.prompt_ids, transition.action_ids) for transition in transitions])
        layers = self.int8_layers() if int8 else None
        logits, values = self._score_fast_t5(pairs, layers) if layers or self.trains_on_fast_t5 else self._score(pairs)
        targets = torch.tensor([token for _, action in pairs for token in action], device=self.device)
        scaled = logits if temperature == 1 else logits / temperature
        sizes = [len(action) for _, action in pairs]
        log_probs = (-nn.functional.cross_entropy(scaled, targets, reduction="none")).split(sizes)
        by_action = values.split(sizes)
        return Scored(log_probs=[log_probs[row] for row in rows], values=[by_action[row] for row in rows])

    def _score(self, pairs: Sequence[tuple[Ids, Ids]]) -> tuple[Tensor, Tensor]:
        if self.module.is_activation_checkpointing:
            # Layers recompute only in training mode, which changes nothing else, as dropout is off.
            self.module.train()
        layout = lay_out(pairs, self.module)
        logits, values, _ = self.forward(**layout.inputs, places=layout.places, use_cache=False, training=True)
        return logits.squeeze(0), values[0]

    @property
    def trains_on_fast_t5(self) -> bool:
        """Gradient checkpointing and FSDP hook into the module's own `forward`."""
        return self.uses_fast_t5 and not self.module.is_activation_checkpointing and not self.hardware.fsdp

    def _score_fast_t5(self, pairs: Sequence[tuple[Ids, Ids]], int8: Int8Layers | None) -> tuple[Tensor, Tensor]:
        self.activate()
        prompts, owners = distinct_rows([prompt for prompt, _ in pairs])
        ids, real = self.pad([(self.decoder_start, *action[:-1]) for _, action in pairs])
        by_prompt, order = torch.tensor(owners).sort(stable=True)
        with self.hardware.autocast(training=int8 is None):
            states, int8 = t5.encode(self.module.encoder, prompts, int8), self.for_decoder(int8)
            decoder = t5.Decoder(self.module, states, by_prompt, int8)
            return self.heads(decoder.read(ids[order])[order.argsort()][real.bool()], int8)


def distinct_rows(rows: Sequence[Row]) -> tuple[list[Row], list[int]]:
    """Returns the rows without repeats, and where each row stands among those."""
    places = {row: place for place, row in enumerate(dict.fromkeys(rows))}
    return list(places), [places[row] for row in rows]


def positions(mask: Tensor) -> Tensor:
    """Left padding must not shift a prompt's positions."""
    return (mask.cumsum(-1) - 1).clamp(min=0)
