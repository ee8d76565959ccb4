"""The peer's side: TRL 0.11's step-wise PPOTrainer. It runs in an environment of its own, without imrag."""

from importlib import import_module
from typing import Any

import torch

from .meter import count_tokens, peak_gb, seconds, serve_job


def _trainer(job: dict[str, Any]) -> tuple[Any, list[int]]:
    trl, peft, transformers = map(import_module, ("trl", "peft", "transformers"))
    seq2seq = transformers.AutoConfig.from_pretrained(job["model"], trust_remote_code=False).is_encoder_decoder
    family = trl.AutoModelForSeq2SeqLMWithValueHead if seq2seq else trl.AutoModelForCausalLMWithValueHead
    rank = job["lora_rank"]
    adapter = rank and peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="SEQ_2_SEQ_LM" if seq2seq else "CAUSAL_LM"
    )
    # Ours trains without dropout, which would slow the peer down.
    plain = {"dropout_rate": 0.0} if seq2seq else {}
    model = family.from_pretrained(
        job["model"], peft_config=adapter, summary_dropout_prob=0.0, trust_remote_code=False, **plain
    )
    tokens = count_tokens(model.pretrained_model)
    size = len(job["steps"][0]["prompts"])
    config = trl.PPOConfig(
        batch_size=size,
        mini_batch_size=job["micro_batch_size"],
        gradient_accumulation_steps=size // job["minibatches"] // job["micro_batch_size"],
        ppo_epochs=1,
        max_grad_norm=1.0,
        # It would skip the update of a minibatch whose ratio it finds too large.
        ratio_threshold=float("inf"),
        accelerator_kwargs={"cpu": True},
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"], trust_remote_code=False)
    return trl.PPOTrainer(config, model, tokenizer=tokenizer), tokens


def measure(job: dict[str, Any]) -> dict[str, float]:
    trainer, tokens = _trainer(job)
    length = {"min_new_tokens": job["new_tokens"], "max_new_tokens": job["new_tokens"]}

    def train() -> None:
        for step in job["steps"]:
            # Sorted, which spares the peer padding while it writes.
            prompts = [torch.tensor(prompt) for prompt in sorted(step["prompts"], key=len)]
            sampling = {"do_sample": True, "top_k": 0, "top_p": 1.0, **length}
            actions = trainer.generate(prompts, batch_size=16, return_prompt=False, **sampling)
            trainer.step(prompts, actions, [torch.tensor(reward) for reward in step["rewards"]])

    # Its `accelerator` would cast the update alone, and not the sampling.
    spent = seconds(torch.autocast("cpu", torch.bfloat16, enabled=job["bf16"], cache_enabled=False)(train))
    trained = sum(weight.numel() for weight in trainer.model.parameters() if weight.requires_grad)
    return {"seconds": spent, "peak_gb": peak_gb(), "tokens": sum(tokens), "trained": trained}


if __name__ == "__main__":
    serve_job(measure)
