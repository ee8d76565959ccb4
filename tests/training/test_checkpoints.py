"""Training resumes from the last sound checkpoint, whichever release wrote it."""

import shutil
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file

from helpers import flip
from imrag.models.pool import Models
from imrag.training import checkpoints
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.learner import Algorithm, Learner
from imrag.training.reinforcement import reinforce
from imrag.training.rollouts import Rollouts
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.types import Transition


class Imitator(Learner):
    """Raises the probability of one action, so that each step depends on the optimiser's state."""

    def step(self, environment, examples, number, rng):
        transition = Transition(prompt_ids=(5, 6), action_ids=(7, 8), log_probs=(0.0, 0.0))
        (-self.trained.score([transition], 1.0).log_probs[0].sum()).backward()
        self.optimizer_step(number)
        return {"return": 0.0, "kl": 0.0}


@dataclass(frozen=True, kw_only=True)
class Imitation(Algorithm):
    name = "imitation"

    def learner(self, policy, accelerator):
        return Imitator(self, policy, accelerator, value_rate=0.01)


def supervised(model, folder):
    schedule = Schedule(epochs=4, learning_rate=0.01, batch_size=1, save_every=2)
    fine_tune(model, [([5, 6], [7, 8])], Training("test", schedule, 0, folder / "out", folder / "work"))


def reinforced(model, folder):
    settings = Imitation(steps=4, save_every=2, learning_rate=0.01)
    reinforce(
        Rollouts(SimpleNamespace(language_model=model), None),
        settings,
        train=[None],
        validation=(),
        seed=0,
        work=folder / "work",
        out=folder / "out",
    )


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    """Copies the checkpoints of steps 2 and 4. Returns a function that resumes, and must end as the first run did."""
    finished = {}

    def run(train, folder):
        model = Models(cache=folder, device="cpu").language_model(tiny["t5"], "answerer", None)
        train(model, folder)
        return model.weights()

    def copy(train, folder):
        if train not in finished:
            first = tmp_path_factory.mktemp("trained")
            finished[train] = first, run(train, first)
        first, expected = finished[train]
        shutil.copytree(first / "work", folder / "work")
        return lambda: torch.testing.assert_close(run(train, folder), expected, rtol=0, atol=0)

    return copy


def cut(path):
    path.write_bytes(path.read_bytes()[:100])


def as_the_first_release_wrote(checkpoint):
    """It had no checksums, and numbered the optimiser's weights with integers."""
    (checkpoint / "whole").write_bytes(b"")
    weights = {name: weight.clone() for name, weight in load_file(checkpoint / "weights.safetensors").items()}
    save_file(weights, checkpoint / "weights.safetensors")
    saved = torch.load(checkpoint / "state.pt", weights_only=True)
    optimizer = saved["optimizer"]
    optimizer["state"] = {int(number): entry for number, entry in optimizer["state"].items()}
    for group in optimizer["param_groups"]:
        group["params"] = list(map(int, group["params"]))
    torch.save(saved, checkpoint / "state.pt")


@pytest.mark.parametrize(
    ("train", "name", "damage"),
    [
        (supervised, "state.pt", cut),
        (supervised, "rng_state.pth", cut),
        (supervised, "trainer_state.json", cut),
        (supervised, "weights.safetensors", flip),
        (reinforced, "state.pt", flip),
        (reinforced, "whole", cut),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(trained, tmp_path, capsys, train, name, damage):
    resume = trained(train, tmp_path)
    damage(tmp_path / "work/checkpoint-4" / name)
    assert checkpoints.latest(tmp_path / "work") == tmp_path / "work/previous"
    assert f"warning: {tmp_path / 'work/checkpoint-4' / name} is" in capsys.readouterr().err
    resume()


@pytest.mark.parametrize("train", [supervised, reinforced])
def test_a_checkpoint_of_the_first_release_resumes(trained, tmp_path, train):
    resume = trained(train, tmp_path)
    shutil.rmtree(tmp_path / "work/checkpoint-4")
    as_the_first_release_wrote(checkpoint := (tmp_path / "work/previous").rename(tmp_path / "work/checkpoint-2"))
    assert checkpoints.latest(tmp_path / "work") == checkpoint
    resume()
