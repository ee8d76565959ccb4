"""PPO on a task that only reward can teach: the warm-up searches for either colour, whatever is asked."""

import random
from dataclasses import replace

import pytest
import torch
from accelerate import Accelerator
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import zscore
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import FAMILIES, corpus, labels, lines, monologue, passage
from imrag.environment import Environment
from imrag.errors import ConfigError, TrainingError
from imrag.loading.compose import composed_for, resolved
from imrag.loading.parts import Parts
from imrag.models.pool import Models
from imrag.protocols import RewardMix
from imrag.reasoner.questioner import KeywordQuestioner
from imrag.retrieval.bm25 import BM25
from imrag.rewards.progress_tracker import ProgressTracker
from imrag.rewards.round_cost import RoundCost
from imrag.training import checkpoints, ppo
from imrag.training.awr import AWR
from imrag.training.grpo import GRPO
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.monitor import collapses
from imrag.training.ppo import gae
from imrag.training.reinforcement import questions_for_step, reinforce
from imrag.training.rollouts import Episode, Group, Rollouts, describe
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.training.trl_grpo import TRLGRPO, reinforce_with_trl
from imrag.types import Example, Payout, Question, StopReason, Transition
from updates import Recorded

RED, BLUE = passage("red", "A colour."), passage("blue", "Another hue.")
EXAMPLES = [
    Example(question=Question(id=thing, text=f"{thing} " * 6), paragraphs=(), labels=labels(gold))
    for thing, gold in [("apple", RED), ("sky", BLUE)]
]
RATES = {"temperature": 1.0, "kl_coef": 0.01}
SETTINGS = ppo.PPO(
    **RATES,
    minibatches=2,
    steps=50,
    questions_per_step=2,
    samples_per_question=16,
    learning_rate=2e-3,
    validate_every=10,
)
GROUPS = GRPO(**RATES, minibatches=2, steps=50, questions_per_step=2, samples_per_question=16, learning_rate=2e-3)


@pytest.fixture(scope="module")
def make_rollouts(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm")

    def make(family, rank=None, precision="fp32", **agent_settings):
        models = Models(cache=folder, device="cpu", precision=precision)
        questioner = KeywordQuestioner(models=models, model=tiny[family], lora_rank=rank, max_new_tokens=6)
        weights = folder / f"{family}-{rank}-{precision}.safetensors"
        if not weights.exists():
            if family == "t5":
                # Larger logits, so that so short a warm-up gives actions that parse.
                questioner.language_model.module.decoder.final_layer_norm.weight.data *= 3
            pairs = [
                (questioner.prompt(monologue(*rounds, question=example.question.text)).ids, questioner.target(action))
                for example in EXAMPLES
                for rounds in ([], [[RED]], [[BLUE]])
                for action in ["search: red", "search: blue", *["answer now"] * len(rounds)]
            ]
            schedule, work = Schedule(epochs=80, learning_rate=0.01, batch_size=16), folder / weights.stem
            fine_tune(questioner.language_model, pairs, Training("warm-up", schedule, 0, work, work))
            questioner.language_model.save(weights)
        questioner.language_model.load(weights)
        tracker = ProgressTracker(models=models, model=tiny["encoder"], floor=0.9999)
        rewards = RewardMix({"progress": (1.0, tracker), "cost": (0.3, RoundCost())})
        rules = {"max_rounds": 2, "acts_at_cap": False, **agent_settings}
        return Rollouts(questioner, Environment(retriever=BM25(corpus=corpus(RED, BLUE)), rewards=rewards, **rules))

    return make


def train(rollouts, folder, settings=SETTINGS, validation=()):
    return (reinforce_with_trl if isinstance(settings, TRLGRPO) else reinforce)(
        rollouts, settings, train=EXAMPLES, validation=validation, seed=0, work=folder / "work", out=folder
    )


def sampled(rollouts):
    torch.manual_seed(0)
    return describe(rollouts.play(EXAMPLES * 100, 1.0), 1.0)


def check_ppo_learns(rollouts, folder, settings=SETTINGS):
    before = sampled(rollouts)
    train(rollouts, folder, settings)
    after = sampled(rollouts)
    assert after["return"] > before["return"] + 0.25, "the reward did not rise"
    assert after["passage_em"] > 0.85, "it did not learn what to search for"
    assert after["rounds"] < 1.25 < before["rounds"], "it did not learn to stop"


@pytest.fixture
def recipes_settings():
    """Only the learning rate differs, since a tiny model needs a higher one."""
    with composed_for("train", ["experiment=multihop_cpu"]) as composed:
        return replace(Parts(resolved(composed)).algorithm, learning_rate=SETTINGS.learning_rate)


@pytest.mark.parametrize(("family", "precision"), [("t5", "fp32"), ("llama", "auto")])
def test_ppo_raises_the_reward(make_rollouts, tmp_path, family, precision, recipes_settings):
    check_ppo_learns(make_rollouts(family, precision=precision), tmp_path, recipes_settings)


def test_ppo_raises_the_reward_through_an_adapter_with_the_value_head_as_its_only_baseline(make_rollouts, tmp_path):
    settings = replace(SETTINGS, centre_groups=False, min_reward_spread=0, value_learning_rate=0.01)
    check_ppo_learns(make_rollouts("llama", 16), tmp_path, settings)
    assert lines(tmp_path / "log.jsonl")[-1]["value_loss"] < lines(tmp_path / "log.jsonl")[0]["value_loss"] / 2


@pytest.mark.parametrize("family", FAMILIES)
def test_that_check_fails_with_the_advantages_sign_flipped(
    make_rollouts, tmp_path, monkeypatch, family, recipes_settings
):
    real = ppo.clipped_loss
    monkeypatch.setattr(ppo, "clipped_loss", lambda ratio, advantages, clip: real(ratio, -advantages, clip))
    with pytest.raises(AssertionError, match="the reward did not rise"):
        check_ppo_learns(make_rollouts(family), tmp_path, recipes_settings)


@pytest.mark.parametrize(("family", "rank"), [("t5", None), ("llama", 16)])
def test_grpo_raises_the_reward(make_rollouts, tmp_path, family, rank):
    check_ppo_learns(make_rollouts(family, rank), tmp_path, GROUPS)
    first = lines(tmp_path / "log.jsonl")[0]
    assert first["kl"] == pytest.approx(0, abs=1e-4)
    assert "value_loss" not in first


def test_trls_grpo_raises_the_reward(make_rollouts, tmp_path):
    sizes = {"steps": 40, "questions_per_step": 2, "samples_per_question": 16, "micro_batch_size": 64}
    check_ppo_learns(make_rollouts("llama"), tmp_path, TRLGRPO(**sizes, **RATES, learning_rate=4e-3, save_every=40))
    best, *_, worst = lines(tmp_path / "rollouts.jsonl")[0]["episodes"]
    assert best[0]["advantage"] > 0 > worst[0]["advantage"]


@pytest.mark.parametrize("rank", [None, 16])
def test_trls_grpo_starts_from_the_warm_up_and_resumes_exactly(make_rollouts, tmp_path, rank, monkeypatch):
    settings = TRLGRPO(steps=4, questions_per_step=2, learning_rate=4e-3, save_every=2, validate_every=2)
    commit, weights = checkpoints.commit, []
    # A last checkpoint that is never marked whole is what a kill leaves.
    monkeypatch.setattr(checkpoints, "commit", lambda path: None if path.name.endswith("4") else commit(path))
    for out in ("first", "resumed"):
        policy = (rollouts := make_rollouts("llama", rank)).policy.language_model
        data = {"train": EXAMPLES, "validation": EXAMPLES, "seed": 0}
        reinforce_with_trl(rollouts, settings, **data, work=tmp_path / "work", out=tmp_path / out)
        weights.append(policy.weights())
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert lines(tmp_path / "resumed/log.jsonl") == lines(tmp_path / "first/log.jsonl")
    _, first, *_, last = lines(tmp_path / "first/log.jsonl")
    assert abs(first["kl"]) < 1e-4 < min(last["kl"], last["grad_norm"])


def test_each_step_saves_rollouts_with_their_prompts_actions_and_advantages(make_rollouts, tmp_path):
    train(make_rollouts("llama"), tmp_path, replace(SETTINGS, steps=3))
    saved = lines(tmp_path / "rollouts.jsonl")
    assert [row["step"] for row in saved] == [1, 2, 3]
    for row in saved:
        best, _, _, worst = row["episodes"]
        assert best[0]["prompt"].startswith(f"<user>question: {row['question']}")
        assert best[0]["action"] == f"search: {'red' if 'apple' in row['question'] else 'blue'}</s>"
        assert best[0]["advantage"] > 0 > worst[0]["advantage"]


@pytest.mark.parametrize("rejection_sampling", [False, True])
def test_awr_raises_the_reward(make_rollouts, tmp_path, rejection_sampling):
    sizes = {"steps": 30, "questions_per_step": 2, "samples_per_question": 16, "learning_rate": 2e-3, "anneal": False}
    check_ppo_learns(
        make_rollouts("llama"),
        tmp_path,
        AWR(**sizes, **RATES, minibatches=2, beta=0.4, rejection_sampling=rejection_sampling),
    )


def test_only_actions_taken_on_the_same_evidence_are_compared(make_rollouts):
    rollouts = make_rollouts("t5")
    learner = replace(SETTINGS, min_reward_spread=0).learner(rollouts.policy.language_model, Accelerator(cpu=True))
    torch.manual_seed(0)
    episodes = rollouts.play(EXAMPLES[:1] * 32, 1.0)
    compared, _ = learner.advantages([Group(episodes)])
    evidence = {
        id(t): tuple(r.kept for r in e.monologue.rounds[:n]) for e in episodes for n, t in enumerate(e.transitions)
    }
    assert {((RED,),), ((BLUE,),)} <= set(evidence.values())
    for samples in compared:
        assert len({evidence[id(sample.transition)] for sample in samples}) == 1
        assert len(samples) == 1 or sum(float(sample.advantages[0]) for sample in samples) == pytest.approx(0, abs=1e-4)


def test_grpo_gives_every_token_its_episodes_standardised_return(make_rollouts):
    rollouts = make_rollouts("t5")
    learner = GROUPS.learner(rollouts.policy.language_model, Accelerator(cpu=True))
    torch.manual_seed(0)
    episodes = rollouts.play(EXAMPLES[:1] * 16, 1.0)
    (group,), stats = learner.advantages([Group(episodes), Group(episodes[:1] * 16)])
    scores = zscore([sum(episode.rewards) for episode in episodes])
    expected = [z for e, z in zip(episodes, scores, strict=True) for t in e.transitions for _ in t.action_ids]
    assert torch.cat([sample.advantages for sample in group]).tolist() == pytest.approx(expected, abs=1e-5)
    assert stats["flat_groups"] == 0.5
    with pytest.raises(ConfigError, match="samples_per_question"):
        GRPO(samples_per_question=1)


def test_rewards_can_be_held_back_to_the_last_action(make_rollouts):
    def paid(rollouts):
        torch.manual_seed(0)
        return [episode.rewards for episode in rollouts.play(EXAMPLES * 5, 1.0)]

    rollouts = make_rollouts("t5", learned_stopping=False)
    each_round = paid(rollouts)
    assert any(first for first, _ in each_round)
    assert paid(replace(rollouts, pay_at_end=True)) == [[0, sum(amounts)] for amounts in each_round]


@pytest.mark.parametrize("settings", [SETTINGS, GROUPS], ids=["ppo", "grpo"])
def test_the_kl_penalty_holds_the_policy_near_the_warm_up(make_rollouts, tmp_path, settings):
    def final_kl(coef):
        history = train(make_rollouts("llama"), tmp_path / str(coef), replace(settings, steps=12, kl_coef=coef)).history
        return sum(row["kl"] for row in history[-4:])

    assert final_kl(2.0) < final_kl(0.0) / 2


def start(rollouts, **changes):
    settings = replace(SETTINGS, minibatches=1, **changes)
    learner = settings.learner(rollouts.policy.language_model, Accelerator(cpu=True))
    torch.manual_seed(0)
    return learner, Recorded(rollouts.groups(EXAMPLES, 16, settings.temperature))


@pytest.mark.parametrize(("family", "rank"), [("t5", None), ("llama", None), ("llama", 16)])
def test_kl_is_zero_and_the_ratio_one_before_the_first_update(make_rollouts, family, rank):
    learner, recorded = start(make_rollouts(family, rank), temperature=0.8)
    first = learner.step(recorded, EXAMPLES, 0, random.Random(0))
    assert (first["kl"], first["ratio_drift"], first["clip_fraction"]) == pytest.approx((0, 0, 0), abs=1e-4)
    assert learner.step(recorded, EXAMPLES, 1, random.Random(0))["ratio_drift"] > 1e-3


def test_a_non_canonical_token_sequence_reaches_the_loss_unchanged(make_rollouts):
    learner, recorded = start(make_rollouts("llama"), temperature=4.0, min_reward_spread=0)
    tokenizer = learner.policy.tokenizer
    written = sorted(t.action_ids for group in recorded.recorded for e in group.episodes for t in e.transitions)
    assert any(list(ids) != tokenizer.inner.encode(tokenizer.inner.decode(ids)) for ids in written)
    groups, _ = learner.advantages(recorded.recorded)
    assert sorted(sample.transition.action_ids for group in groups for sample in group) == written
    assert learner.step(recorded, EXAMPLES, 0, random.Random(0))["ratio_drift"] < 1e-4


def test_a_nan_gradient_is_skipped_and_three_in_a_row_stop_the_run(make_rollouts):
    learner, recorded = start(make_rollouts("t5"))
    before = {name: weight.clone() for name, weight in learner.policy.weights().items()}
    next(iter(learner.policy.weights().values())).register_hook(lambda grad: grad * float("nan"))
    assert [learner.step(recorded, EXAMPLES, 0, random.Random(0))["skipped_updates"] for _ in range(2)] == [1, 2]
    with pytest.raises(TrainingError, match="3 updates in a row"):
        learner.step(recorded, EXAMPLES, 0, random.Random(0))
    assert all(torch.equal(weight, before[name]) for name, weight in learner.policy.weights().items())


def test_a_run_that_gets_worse_keeps_its_best_checkpoint_and_logs_its_curves(make_rollouts, tmp_path, monkeypatch):
    real = ppo.PPOLearner.step

    def wreck_late(self, rollouts, examples, step, rng):
        if step == 20:
            for weight in self.policy.weights().values():
                torch.nn.init.normal_(weight)
        return real(self, rollouts, examples, step, rng)

    monkeypatch.setattr(ppo.PPOLearner, "step", wreck_late)
    rollouts = make_rollouts("llama")
    state = train(rollouts, tmp_path, validation=EXAMPLES)
    assert state.best_step <= 20
    assert state.history[-1]["validation/return"] < state.best_return
    assert describe(rollouts.play(EXAMPLES, 0.0), SETTINGS.discount)["return"] == state.best_return
    assert {"reward collapse", "format collapse"} <= collapses(state.history).keys()
    curves = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()["scalars"]
    wanted = "entropy kl clip_fraction explained_variance valid_actions rounds repetition reward/progress reward/kl"
    assert set(wanted.split()) <= set(curves)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({}, None),
        ({"flat_groups": 1}, "no signal"),
        ({"entropy": 0.01}, "entropy collapse"),
        ({"repetition": 0.5}, "repetition collapse"),
    ],
)
def test_a_collapse_is_named(change, name):
    healthy = {"return": 0.6, "entropy": 1.0, "valid_actions": 1.0, "repetition": 0.0}
    assert list(collapses([healthy | {"flat_groups": 1}] * 5 + [healthy | change] * 5)) == ([name] if name else [])


def test_the_tracker_can_end_an_episode_of_fixed_rounds(make_rollouts):
    rollouts = replace(make_rollouts("t5", learned_stopping=False), stop_at_progress=0.9)
    torch.manual_seed(0)
    episodes = rollouts.play(EXAMPLES * 10, 1.0)
    assert {episode.monologue.stop for episode in episodes} == {StopReason.PROGRESS, StopReason.MAX_ROUNDS}
    for episode in episodes:
        assert (len(episode.monologue.rounds) == 1) == (episode.payouts["progress"].rounds[0] == 1)


TOKENS = st.lists(st.tuples(st.floats(-2, 2), st.floats(-2, 2)), min_size=1, max_size=4)


@given(st.lists(TOKENS, min_size=1, max_size=4), st.floats(0, 1), st.floats(0, 1))
def test_advantages_match_a_plain_loop(actions, discount, lam):
    expected, advantage, next_value = [], 0.0, 0.0
    for action in reversed(actions):
        for place, (reward, value) in enumerate(reversed(action)):
            gamma, trace = (discount, lam) if place == 0 else (1, 1)
            advantage = reward + gamma * next_value - value + gamma * trace * advantage
            next_value = value
            expected.insert(0, advantage)
    rewards, values = ([torch.tensor([token[n] for token in action]) for action in actions] for n in (0, 1))
    assert torch.cat(gae(rewards, values, discount=discount, lam=lam)).tolist() == pytest.approx(expected, abs=1e-4)


def test_the_final_reward_goes_to_the_last_action_and_a_given_round_to_none():
    action = Transition(prompt_ids=(1,), action_ids=(2,), log_probs=(0.0,), entropies=(0.0,), values=(0.0,))
    state = monologue([RED], [BLUE])
    state.rounds[1] = replace(state.rounds[1], transition=action)
    episode = Episode(monologue=state, labels=labels(RED), payouts={"r": Payout(rounds=(1.0, 2.0), final=4.0)})
    assert episode.rewards == [6.0]
    state.closing = action
    assert episode.rewards == [2.0, 4.0]
    assert episode.discounted_return(0.5) == 4.0


def test_a_policy_without_token_ids_is_paid_for_each_round():
    payouts = {"r": Payout(rounds=(1.0, 2.0), final=4.0)}
    assert Episode(monologue=monologue([RED], [BLUE]), labels=labels(RED), payouts=payouts).rewards == [1.0, 6.0]


def test_clipping_stops_only_the_gain():
    ratio, advantages = torch.tensor([2.0, 2.0, 0.5, 0.5]), torch.tensor([1.0, -1.0, 1.0, -1.0])
    assert ppo.clipped_loss(ratio, advantages, 0.2).tolist() == pytest.approx([-1.2, 2.0, -0.5, 0.8])


def test_steps_walk_through_whole_epochs():
    seen = [question for step in range(7) for question in questions_for_step(range(7), step, 2, seed=0)]
    assert sorted(seen[:7]) == sorted(seen[7:]) == list(range(7))
    assert seen[:7] != seen[7:]
