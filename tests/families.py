"""Tiny models with the chat templates and control tokens of real families. TRL ships the templates."""

from importlib import resources

import torch
import transformers as hf

from helpers import make_model

_CHATML = ["<|im_start|>", "<|im_end|>"]
_CONTROL = {
    "qwen3": _CHATML,
    "qwen3_5_think": _CHATML,
    "qwen3_thinking_2507": _CHATML,
    "llama3_2": ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
    "gemma3": ["<start_of_turn>", "<end_of_turn>"],
}


def chat_model(template, folder):
    tokenizer = hf.AutoTokenizer.from_pretrained(make_model("llama", folder))
    tokenizer.add_special_tokens({"bos_token": "<bos>"})
    tokenizer.add_tokens(_CONTROL[template], special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"] if "qwen" in template else [])
    tokenizer.chat_template = (resources.files("trl") / f"chat_templates/{template}.jinja").read_text()
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1}
    torch.manual_seed(0)
    if template == "gemma3":
        text = {**sizes, **ids, "num_key_value_heads": 1, "head_dim": 16, "max_position_embeddings": 700}
        vision = {**sizes, "image_size": 16, "patch_size": 8}
        model = hf.Gemma3ForConditionalGeneration(
            hf.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
        )
    else:
        model = hf.LlamaForCausalLM(hf.LlamaConfig(**ids, **sizes, max_position_embeddings=8192, initializer_range=0.2))
        model.model.norm.weight.data *= 3
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
