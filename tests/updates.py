"""The same few updates in any number of processes, for test_ranks.py to compare."""

import random
import sys
from pathlib import Path

import torch
from accelerate import Accelerator

from imrag.models.decoding import decode
from imrag.models.pool import Models
from imrag.runtime import ranks
from imrag.runtime.files import write_json
from imrag.training import checkpoints
from imrag.training.grpo import GRPO
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.ppo import PPO
from imrag.training.rollouts import Episode, Group
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.types import Labels, Monologue, Payout, Question, Round

CASES = [("t5", None, False, PPO), ("t5", None, True, PPO), ("llama", 4, False, GRPO), ("llama", None, True, PPO)]


def ids(rng, most):
    return tuple(rng.randrange(4, 500) for _ in range(rng.randint(2, most)))


class Recorded:
    """An environment that gives every step the same groups."""

    def __init__(self, groups):
        self.recorded = groups

    def groups(self, *_):
        return self.recorded


def episodes(model):
    """Three questions of two samples, with one to three rounds each."""
    rng, played = random.Random(0), []
    torch.manual_seed(0)
    for question in [ids(rng, 20) for _ in range(3)]:
        for _ in range(2):
            prompts = [question, *(question + ids(rng, 9) for _ in range(rng.randrange(3)))]
            actions = decode(model, prompts, max_new_tokens=rng.randint(1, 5), batch_size=4, temperature=1.0)
            rounds = [Round(query="q", candidates=(), kept=(), transition=action) for action in actions]
            played.append(
                Episode(
                    monologue=Monologue(question=Question(id="q", text="?"), rounds=rounds),
                    labels=Labels(answer="x", supporting_facts=(), gold=()),
                    payouts={"luck": Payout(rounds=tuple(rng.random() for _ in rounds))},
                )
            )
    return Recorded([Group(played[start : start + 2]) for start in (0, 2, 4)])


def reinforced(load, algorithm, work):
    """The second step starts from a checkpoint. Some minibatches have fewer samples than there are ranks."""
    settings = algorithm(samples_per_question=2, minibatches=9, micro_batch_size=2, learning_rate=3e-3, kl_coef=0.1)
    for step in range(2):
        model = load()
        learner = settings.learner(model, Accelerator(cpu=True))
        played = episodes(model)
        if step:
            learner.restore(checkpoints.latest(work))
        figures = learner.step(played, (), step, random.Random(step))
        learner.save(checkpoints.path_for(work, step + 1), {})
    return model, figures


def supervised(load, _, work):
    """Stopped at its first checkpoint and resumed. The last batch has one row."""
    rng = random.Random(0)
    pairs = [(ids(rng, 20), ids(rng, 6)) for _ in range(16)]
    micro = 2 if ranks.world_size() > 1 else None
    schedule = Schedule(batch_size=5, micro_batch_size=micro, learning_rate=1e-2, save_every=2)
    commit = checkpoints.commit

    # A last checkpoint that is never marked whole is what a kill leaves.
    checkpoints.commit = lambda path: None if path.name.endswith("4") else commit(path)
    try:
        fine_tune(load(), pairs, Training("test", schedule, 0, work, work))
    finally:
        checkpoints.commit = commit
    assert checkpoints.latest(work).name == "checkpoint-2"
    model = load()
    return model, {"loss": fine_tune(model, pairs, Training("test", schedule, 0, work, work))}


def main(t5, llama, folder):
    for number, (family, rank, fsdp, algorithm) in enumerate(CASES):

        def load(family=family, rank=rank, fsdp=fsdp):
            recompute = fsdp and ranks.world_size() > 1
            models = Models(cache=folder, device="cpu", precision="fp32", fsdp=fsdp, gradient_checkpointing=recompute)
            return models.language_model({"t5": t5, "llama": llama}[family], "questioner", rank)

        for train in (reinforced, supervised):
            name = f"{train.__name__}-{number}"
            model, figures = train(load, algorithm, folder / name)
            start = load().weights()
            moved = max((weight - start[key]).abs().max().item() for key, weight in model.weights().items())
            model.save(folder / f"{name}.{ranks.rank()}.st")
            write_json(folder / f"{name}.json", figures | {"moved": moved})


if __name__ == "__main__":
    with ranks.process_group("cpu"):
        main(*sys.argv[1:3], Path(sys.argv[3]))
