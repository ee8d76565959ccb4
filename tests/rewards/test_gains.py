"""The rewards that pay for a gain: in gold coverage, and in the answer's probability."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import labels, monologue, passage
from imrag.errors import ConfigError
from imrag.reasoner.answerer import Answerer
from imrag.rewards.answer_f1 import AnswerF1
from imrag.rewards.answer_probability import AnswerProbability
from imrag.rewards.coverage_gain import CoverageGain
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune

RED, BLUE, SKY, APPLE = (passage(name, f"{name} {name} {name}.") for name in ("red", "blue", "sky", "apple"))


def test_coverage_pays_each_gold_passage_once_and_charges_for_repeated_candidates():
    (paid,) = CoverageGain(redundancy=0.2)([monologue([RED, SKY], [BLUE, SKY], [RED, SKY], [])], [labels(RED, BLUE)])
    assert paid.rounds == pytest.approx((0.5, 0.5 - 0.1, -0.2, 0))


@given(st.lists(st.lists(st.sampled_from([RED, BLUE, SKY, APPLE]), max_size=3), max_size=5))
def test_coverage_adds_up_to_the_share_of_gold_in_the_evidence(rounds):
    played = monologue(*rounds)
    (paid,) = CoverageGain(redundancy=0)([played], [labels(RED, BLUE, SKY)])
    assert paid.total == pytest.approx(len({RED, BLUE, SKY} & set(played.evidence)) / 3)


def test_an_answers_probability_matches_the_models_own_loss(tiny, models):
    answerer, state = Answerer(models=models, model=tiny["t5"]), monologue([RED])
    ids, target = (torch.tensor([row]) for row in (answerer.prompt(state).ids, answerer.target("red sky")))
    loss = answerer.language_model.module(input_ids=ids, labels=target).loss.item()
    assert answerer.probabilities([(monologue(), "blue"), (state, "red sky")])[1] == pytest.approx(
        math.exp(-loss), rel=1e-4
    )


def test_answer_probability_pays_the_round_that_tells_the_answerer(tiny, models, tmp_path):
    answerer = Answerer(models=models, model=tiny["llama"])
    pairs = [
        (answerer.prompt(monologue(*rounds)).ids, answerer.target(colour.title))
        for colour in (RED, BLUE)
        for rounds in ([], [[SKY]], [[SKY], [colour]])
    ]
    schedule = Schedule(epochs=200, learning_rate=0.01, batch_size=6, save_every=1000)
    fine_tune(answerer.language_model, pairs, Training("colours", schedule, 0, tmp_path, tmp_path))
    played = [monologue([SKY], [RED]), monologue([SKY], [BLUE]), monologue()]
    helped, misled, idle = AnswerProbability(answerer=answerer)(played, [labels(answer="red")] * 3)
    assert abs(helped.rounds[0]) < 0.05
    assert misled.rounds[1] < -0.15 and helped.rounds[1] > 0.15
    assert idle.rounds == ()
    (alone,) = AnswerProbability(answerer=answerer)(played[:1], [labels(answer="red")])
    assert alone.rounds == pytest.approx(helped.rounds, abs=1e-4)
    assert played[0].usage.prompts == 0


def test_answer_probability_needs_an_answerer():
    with pytest.raises(ConfigError, match="answerer=none"):
        AnswerProbability(answerer=None)


def test_the_outcome_reward_accepts_an_alias():
    answered = replace(monologue([RED]), answer="crimson")
    assert AnswerF1()([answered], [replace(labels(answer="red"), aliases=("crimson",))])[0].final == 1
