"""The trained Refiner's model: a small network over cues, and a cross-encoder that corrects it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from imrag.models.batching import map_by_length
from imrag.models.cross_encoder import Pair
from imrag.models.lora import adapt_encoder
from imrag.models.weights import Trainable

_HIDDEN = 32
_BATCH = 16


class Ranker(nn.Module, Trainable):
    """Untrained, the cue network gives 0, and the pretrained cross-encoder decides alone."""

    def __init__(self, encoder: Any, tokenizer: Any, max_tokens: int, cues: int, lora_rank: int | None = None) -> None:
        super().__init__()
        self.encoder, self.tokenizer, self._max_tokens, self._cues = encoder, tokenizer, max_tokens, cues
        if lora_rank is not None:
            adapt_encoder(encoder, lora_rank)
        # A few thousand examples would move only the rows of their own words, at half the cost of the optimiser.
        encoder.get_input_embeddings().requires_grad_(False)
        # As in the Reasoner's training: a CPU is a third faster without dropout, and one epoch does not need it.
        for module in encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            last = nn.Linear(_HIDDEN, 1)
            self.cue_network = nn.Sequential(nn.Linear(cues, _HIDDEN), nn.GELU(), last)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        # For a first round and for a later one: the weights of the cues and of the cross-encoder, and a bias.
        self.mix = nn.Parameter(torch.tensor([[0.8, 0.3, 0.0]] * 2))
        self.to(encoder.device).eval()

    @property
    def name(self) -> str:
        return str(self.encoder.config.name_or_path)

    @property
    def device(self) -> torch.device:
        return self.mix.device

    def weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def prior(self, cues: Sequence[Sequence[float]]) -> Tensor:
        """Returns the log-odds from the cues alone."""
        logits: Tensor = self.cue_network(torch.tensor(cues, device=self.device).reshape(-1, self._cues))
        return logits[:, 0]

    def tokenise(self, pairs: Sequence[Sequence[str]]) -> Any:
        firsts, seconds = ([pair[side] for pair in pairs] for side in (0, 1))
        settings = {"truncation": True, "max_length": self._max_tokens, "split_special_tokens": True}
        return self.tokenizer(firsts, seconds, padding=True, return_tensors="pt", **settings).to(self.device)

    def read(self, pairs: Sequence[Sequence[str]], batch_size: int = _BATCH) -> Tensor:
        """Returns the cross-encoder's logits, in batches of like length."""
        masks = [(1,) * length for length in self.tokenise(pairs)["attention_mask"].sum(1).tolist()]
        logits = map_by_length(
            lambda batch: self.encoder(**self.tokenise(batch)).logits[:, 0], pairs, masks, batch_size
        )
        return torch.stack(logits)

    @torch.no_grad()
    def score(self, pairs: list[Pair]) -> list[float]:
        return list(self.read(pairs).tolist())

    def combine(self, priors: Tensor, logits: Tensor, later: Tensor) -> Tensor:
        """Returns the log-odds that each candidate is a gold passage."""
        mix = self.mix[later.long()]
        return mix[..., 0] * priors + mix[..., 1] * logits + mix[..., 2]
