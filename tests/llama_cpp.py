"""llama.cpp's server on a Llama checkpoint. As a script, it converts one: llama_cpp.py FOLDER FILE.gguf."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import gguf
import httpx2
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def convert(folder, path):
    """Takes a Llama with a byte-level BPE tokenizer."""
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    ids, kinds = range(len(tokenizer)), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(ids))
    writer.add_token_types([kinds.CONTROL if id_ in tokenizer.added_tokens_decoder else kinds.NORMAL for id_ in ids])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring dimensions, and `transformers` the two halves of a head.
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        dtype = torch.float16 if weight.ndim == 2 else torch.float32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.detach().to(dtype).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def listening(*command, **options):
    """Starts a server that takes --host and --port, and yields its address once it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], **options) as server:
        try:
            while server.poll() is None:
                with suppress(httpx2.TransportError):
                    if httpx2.get(f"{url}/health", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield url
        finally:
            server.kill()


if __name__ == "__main__":
    convert(*sys.argv[1:])
