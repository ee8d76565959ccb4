"""Models that see: an image-text encoder such as SigLIP, and a vision-language model, here or on a server."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, cast

import torch
import xxhash
from pydantic import PositiveInt
from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor

from imrag.formats.pictures import opened
from imrag.index.arrays import Array
from imrag.models.chat import Chat, Reply, ServerSettings
from imrag.models.pool import Models, loading
from imrag.models.prompts import Request, fit_characters


class PictureEncoder:
    def __init__(self, models: Models, name: str) -> None:
        with loading(name):
            self._model = AutoModel.from_pretrained(name, dtype=torch.float32, **models.trust)
            if not hasattr(self._model, "logit_bias"):
                raise ValueError("it is not an image-text encoder of SigLIP's family")
            self._processor = AutoProcessor.from_pretrained(name, **models.trust)
        weights = xxhash.xxh3_64()
        for _, weight in sorted(self._model.state_dict().items()):
            weights.update(weight.contiguous().numpy())
        self.identity = f"{Path(name).name}@{weights.hexdigest()[:12]}"
        self._scale, self._bias = self._model.logit_scale.exp().item(), self._model.logit_bias.item()
        self._model.to(models.device)

    def pictures(self, jpegs: Sequence[bytes]) -> Array:
        inputs = self._processor(images=list(map(opened, jpegs)), return_tensors="pt")
        return self._unit(self._model.get_image_features, inputs)

    def logits(self, query: str, vectors: Array) -> Array:
        """Returns the log-odds that the query describes each picture."""
        # SigLIP was trained on lower-case text that is padded to its full length, and reads the last position.
        length = self._model.config.text_config.max_position_embeddings
        padded = {"padding": "max_length", "truncation": True, "max_length": length}
        ids = self._processor.tokenizer([query.lower()], return_tensors="pt", **padded)["input_ids"]
        (vector,) = self._unit(self._model.get_text_features, {"input_ids": ids})
        return cast(Array, vectors @ vector * self._scale + self._bias)

    @torch.inference_mode()
    def _unit(self, embed: Any, inputs: Any) -> Array:
        vectors = embed(**{name: tensor.to(self._model.device) for name, tensor in inputs.items()}).pooler_output
        return torch.nn.functional.normalize(vectors, dim=-1).cpu().numpy()


class Vision(Protocol):
    def reply(self, request: Request, jpegs: Sequence[bytes]) -> Reply:
        """Writes greedily, from the pictures and then the request's prompt."""


@dataclass(kw_only=True)
class LocalVision:
    """With `tiles`, SmolVLM also reads a picture in up to 16 parts, which shows small print and takes far longer."""

    models: Models
    model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    tiles: bool = False
    max_prompt_characters: PositiveInt = 6000
    max_new_tokens: PositiveInt = 32

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """Those who ask only about text never wait for it."""
        family: Any = AutoModelForImageTextToText
        with loading(self.model):
            module = family.from_pretrained(self.model, dtype=self.models.hardware.dtype, **self.models.trust)
            processor = AutoProcessor.from_pretrained(self.model, **self.models.trust)
        processor.image_processor.do_image_splitting = self.tiles
        return module.to(self.models.device), processor

    @torch.inference_mode()
    def reply(self, request: Request, jpegs: Sequence[bytes]) -> Reply:
        (module, processor), (prompt, trimmed) = self._loaded, fit_characters(request, self.max_prompt_characters)
        # A document's "<image>" must stay text, and not call for a picture.
        for token in (added.content for added in processor.tokenizer.added_tokens_decoder.values() if added.special):
            prompt = prompt.replace(token, f"{token[0]} {token[1:]}")
        content = [*({"type": "image"} for _ in jpegs), {"type": "text", "text": prompt}]
        text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = processor(text=text, images=list(map(opened, jpegs)), return_tensors="pt")
        inputs = inputs.to(module.device, dtype=module.dtype)
        read = inputs["input_ids"].shape[1]
        ids = module.generate(**inputs, max_new_tokens=self.max_new_tokens, do_sample=False)[0, read:].tolist()
        cut = ids[-1] not in processor.tokenizer.all_special_ids
        text = processor.decode(ids, skip_special_tokens=True).strip()
        return Reply(text=text, read=read, written=len(ids), trimmed=trimmed, cut=cut)


@dataclass(kw_only=True, eq=False)
class ServedVision(ServerSettings):
    """A vision-language model on a server, which is sent the pictures."""

    max_prompt_characters: PositiveInt = 6000
    max_new_tokens: PositiveInt = 64

    def __post_init__(self) -> None:
        self._server = Chat(self)

    def reply(self, request: Request, jpegs: Sequence[bytes]) -> Reply:
        prompt, trimmed = fit_characters(request, self.max_prompt_characters)
        urls = (f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in jpegs)
        parts = [*({"type": "image_url", "image_url": {"url": url}} for url in urls), {"type": "text", "text": prompt}]
        asked = [[{"role": "user", "content": parts}]]
        return replace(self._server.replies(asked, max_tokens=self.max_new_tokens, temperature=0.0)[0], trimmed=trimmed)
