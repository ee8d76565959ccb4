"""Loads models onto the device, sharing one base between LoRA adapters."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from imrag.errors import ModelError, first_line
from imrag.models.cpu.bert import quantise, quantise_roberta
from imrag.models.cpu.kernels import speed_up
from imrag.models.cross_encoder import CrossEncoder, GenerativeCrossEncoder
from imrag.models.hardware import DType, Hardware, Precision, choose_device, choose_dtype
from imrag.models.identity import identity
from imrag.models.language_model import LanguageModel
from imrag.models.lora import lora_config, other_modalities, text_layers
from imrag.models.tokenizer import Tokenizer
from imrag.models.vocabulary import extend, token_layers
from imrag.runtime.hub import notice_offline

_EXTENDED = "extended"


@contextmanager
def loading(name: str) -> Iterator[None]:
    if not Path(name).is_dir():
        notice_offline()
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # the Hub's client, `transformers` and `safetensors` share no base class
        reason = first_line(error)
        if "trust_remote_code" in str(error):
            reason = "it comes with code of its own, which runs only if you add trust_remote_code=true"
        raise ModelError(f"cannot load model '{name}': {reason}") from error


class Models:
    def __init__(
        self,
        *,
        cache: Path,
        seed: int = 0,
        device: str = "auto",
        precision: Precision = "auto",
        dtype: DType = "auto",
        gradient_checkpointing: bool | Literal["auto"] = "auto",
        fsdp: bool = False,
        continuous_batching: bool | Literal["auto"] = "auto",
        trust_remote_code: bool = False,
        stock_kernels: bool = False,
    ) -> None:
        self.cache = cache
        self.device = choose_device(device)
        self.hardware = Hardware(
            device=self.device,
            dtype=choose_dtype(dtype, precision, self.device),
            tuned=(self.device.type, precision, dtype) == ("cpu", "auto", "auto") and not stock_kernels,
            gradient_checkpointing=gradient_checkpointing,
            fsdp=fsdp,
            continuous_batching=self.device.type == "cuda" if continuous_batching == "auto" else continuous_batching,
        )
        self._stock_kernels = stock_kernels
        # Left unset, `transformers` would offer to run the code in a model's folder.
        self.trust: dict[str, Any] = {"trust_remote_code": trust_remote_code}
        self.untrained: set[str] = set()
        """Nothing will train these roles or load their weights, so they need no adapter."""
        self._seed = seed
        self._bases: dict[str, Any] = {}
        self._frozen: dict[str, LanguageModel] = {}

    def language_model(self, name: str, role: str, lora_rank: int | None) -> LanguageModel:
        """Returns an adapter on the base that the roles share or, without a rank, a copy that is trained whole."""
        if role in self.untrained and name not in self._bases:
            return self.frozen_language_model(name)
        with loading(name):
            if lora_rank is None:
                module, adapter = self._load(name, torch.float32), None
            else:
                taken = self._bases[name].peft_config if name in self._bases else {}
                adapter = f"{role}{len(taken)}" if role in taken else role
                module = self._add_adapter(name, adapter, lora_rank)
            return self._with_tokenizer(name, module, adapter)

    def extended_language_model(self, name: str, lora_rank: int | None, words: Mapping[str, str]) -> LanguageModel:
        """Loads a copy with a control token for each key of `words`. An adapter trains the new tokens too."""
        with loading(name):
            inner = self._tokenizer(name)
            # One that has all the tokens is usually only read.
            needs_training = lora_rank is None and not words.keys() <= inner.get_vocab().keys()
            module = self._load(name, torch.float32 if needs_training else self.hardware.dtype)
            new = extend(module, inner, words)
            if lora_rank is not None:
                module = self._adapter_with_tokens(module, lora_rank, new)
            model = self._with_tokenizer(name, module, None if lora_rank is None else _EXTENDED, inner)
        model.added_ids = new
        return model

    def _adapter_with_tokens(self, base: Any, rank: int, ids: list[int]) -> Any:
        from peft import get_peft_model

        rows, bias = dict.fromkeys(token_layers(base), ids) if ids else None, base.get_output_embeddings().bias
        module = get_peft_model(base, lora_config(rank, text_layers(base), rows), adapter_name=_EXTENDED)
        if ids:
            # TRL's loss reads the head's bias, which PEFT's wrapper does not pass on.
            vars(module.get_output_embeddings())["bias"] = bias
        self._initialise(module, _EXTENDED)
        return module

    def frozen_language_model(self, name: str) -> LanguageModel:
        if name not in self._frozen:
            with loading(name):
                self._frozen[name] = self._with_tokenizer(name, self._load(name, self.hardware.dtype), None)
            self._frozen[name].frozen = True
        return self._frozen[name]

    def release(self, name: str) -> None:
        """Forgets a frozen model, so that its memory is freed with its last user."""
        self._frozen.pop(name, None)

    def _with_tokenizer(self, name: str, module: Any, adapter: str | None, inner: Any = None) -> LanguageModel:
        inner = self._tokenizer(name) if inner is None else inner
        if inner.eos_token_id is None:
            raise ValueError("its tokenizer has no end-of-text token, so it cannot write")
        tokenizer = Tokenizer(inner, encoder_decoder=module.config.is_encoder_decoder)
        model = LanguageModel(module.eval(), tokenizer, self.hardware, adapter)
        model.cache = self.cache
        return model

    def _add_adapter(self, name: str, role: str, rank: int) -> Any:
        from peft import get_peft_model

        from imrag.models.cpu.folding import merge_adapters

        if shared := self._bases.get(name):
            shared.add_adapter(role, lora_config(rank, next(iter(shared.peft_config.values())).target_modules))
        else:
            base = self._load(name, self.hardware.dtype)
            shared = self._bases[name] = get_peft_model(base, lora_config(rank, text_layers(base)), adapter_name=role)
            merge_adapters(shared)
        self._initialise(shared, role)
        return shared

    @torch.no_grad()
    def _initialise(self, module: Any, role: str) -> None:
        """Draws from the seed and the role alone, so that the order in which roles load changes nothing."""
        generator = torch.Generator().manual_seed(random.Random(f"{self._seed} {role}").getrandbits(63))
        for name, weight in module.named_parameters():
            if f".lora_A.{role}." in name:
                weight.copy_((2 * torch.rand(weight.shape, generator=generator) - 1) * weight.shape[1] ** -0.5)

    def _load(self, name: str, dtype: torch.dtype) -> Any:
        config = self._read(AutoConfig, name)
        # PPO's ratio needs dropout off, and without it a CPU trains a third faster.
        for part in (config, config if config.is_encoder_decoder else config.get_text_config()):
            for key, value in part.to_dict().items():
                if isinstance(value, float) and ("dropout" in key or key.endswith(("pdrop", "layerdrop"))):
                    setattr(part, key, 0.0)
        family: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        module = self._read(family, name, config=config, dtype=dtype).to(self.device)
        for prefix in other_modalities(module):
            module.get_submodule(prefix[:-1]).requires_grad_(False)
        if module.supports_gradient_checkpointing and self.hardware.checkpoints(module.num_parameters()):
            module.activation_checkpointing_enable()
        return self._tuned(module)

    def _tuned(self, module: Any) -> Any:
        if self.device.type == "cpu" and not self._stock_kernels:
            speed_up(module)
        quantise(module, self.hardware)
        return module

    def sentence_encoder(self, name: str) -> Any:
        from sentence_transformers import SentenceTransformer

        with loading(name):
            encoder = SentenceTransformer(name, **self._pipeline_settings)
        return self._tuned(encoder)

    def cross_encoder(self, name: str, max_tokens: int, label: str | None = None) -> CrossEncoder:
        """Returns a reranker or, with `label`, a classifier that has a class of that name."""
        with loading(name):
            encoder = self._cross_encoder(name, max_tokens)
            if label is not None and label not in encoder.classes:
                raise ValueError(f"it has no class called '{label}'")
            if label is None and len(encoder.classes) != 1:
                raise ValueError(f"it gives {len(encoder.classes)} scores a pair, and a reranker gives one")
        self._tuned(encoder.model)
        return encoder

    def _cross_encoder(self, name: str, max_tokens: int) -> CrossEncoder:
        if (module := self._with_head(name, AutoModelForSequenceClassification)) is not None:
            return CrossEncoder(module, self._tokenizer(name), max_tokens)
        import sentence_transformers

        pipeline = sentence_transformers.CrossEncoder(name, max_length=max_tokens, **self._pipeline_settings)
        return GenerativeCrossEncoder(pipeline.model, pipeline.tokenizer, max_tokens, pipeline)

    def extractive_reader(self, name: str, *, quantised: bool = False) -> tuple[Any, Any]:
        """Returns a model that marks an answer's start and end in a text, and its tokenizer."""
        with loading(name):
            if (module := self._with_head(name, AutoModelForQuestionAnswering)) is None:
                raise ValueError("it is not an extractive question-answering model")
            if quantised:
                quantise_roberta(module, self.hardware)
            return self._tuned(module), self._tokenizer(name)

    def _with_head(self, name: str, family: Any) -> Any:
        """Returns None for a model that was saved without this family's head, which would load with a random one."""
        config, head = self._read(AutoConfig, name), family.__name__.removeprefix("AutoModel")
        if not any(kind.endswith(head) for kind in config.architectures or ()):
            return None
        return self._read(family, name, config=config, dtype=torch.float32).to(self.device)

    @property
    def _pipeline_settings(self) -> dict[str, Any]:
        return {"device": str(self.device), "model_kwargs": {"dtype": torch.float32}, **self.trust}

    def _tokenizer(self, name: str) -> Any:
        return self._read(AutoTokenizer, name)

    def _read(self, family: Any, name: str, **settings: Any) -> Any:
        """Loads the very commit that caches and runs name, which also spares a request to the Hub for each file."""
        return family.from_pretrained(
            name, revision=None if Path(name).is_dir() else identity(name), **settings, **self.trust
        )
