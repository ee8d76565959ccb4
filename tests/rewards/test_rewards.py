from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import labels, monologue, passage
from imrag.models.pool import Models
from imrag.protocols import RewardMix
from imrag.rewards.answer_f1 import AnswerF1
from imrag.rewards.gold_rank import GoldRank
from imrag.rewards.invalid_action import InvalidAction
from imrag.rewards.progress_tracker import ProgressTracker
from imrag.rewards.repetition import Repetition
from imrag.rewards.round_cost import RoundCost
from imrag.types import Hit, Payout, StopReason

FILM = passage("Night Train", "Night Train is a 1959 Polish film directed by Jerzy Kawalerowicz.")
TWIN = passage("Night Train", "Night Train is a Polish film of 1959, directed by Jerzy Kawalerowicz.")
NEAR = passage("Night Train (1999 film)", "Night Train is a 1999 crime film directed by Les Bernstien.")
DIRECTOR = passage("Jerzy Kawalerowicz", "He was a director and politician, born in Gwoździec.")
GOLD = labels(FILM, DIRECTOR, answer="red fox")
ROUNDS = st.lists(st.lists(st.sampled_from([FILM, TWIN, NEAR, DIRECTOR]), max_size=3, unique=True), max_size=5)


def paid(reward, *rounds, **options):
    return reward([monologue(*rounds, **options)], [GOLD])[0].rounds


@pytest.fixture(scope="module")
def tracker(tmp_path_factory):
    return ProgressTracker(models=Models(cache=tmp_path_factory.mktemp("cache")))


def test_each_gold_passage_is_paid_once(tracker):
    assert paid(tracker, [DIRECTOR], [DIRECTOR], [], [FILM], [TWIN]) == (1, 0, 0, 1, 0)


def test_a_paraphrase_is_paid_its_cosine_and_uses_up_the_gold_passage(tracker):
    first, second = paid(tracker, [TWIN], [FILM])
    assert 0.95 < first < 1
    assert second == 0


def test_the_floor_saves_a_gold_passage_from_a_distractor(tracker, models):
    assert paid(tracker, [NEAR], [FILM]) == (0, 1)
    first, second, third = paid(ProgressTracker(models=models, floor=-1), [NEAR], [NEAR], [FILM])
    assert first > 0.4
    assert second == 0
    assert third < 0.9


@given(ROUNDS, st.lists(st.booleans(), min_size=5, max_size=5))
def test_only_passages_that_stay_in_the_evidence_earn_anything(tracker, rounds, turned_down):
    noted = monologue(*rounds)
    noted.rounds = [replace(r, note="not found" * no) for r, no in zip(noted.rounds, turned_down, strict=False)]
    stayed = [hits for hits, no in zip(rounds, turned_down, strict=False) if not no]
    assert tracker([noted], [GOLD])[0].total == pytest.approx(sum(paid(tracker, *stayed)))


def test_the_action_that_turns_a_gold_passage_down_pays_for_it(tracker):
    noted = monologue([FILM], [FILM], [DIRECTOR])
    noted.rounds[::2] = [replace(round_, note="not found") for round_ in noted.rounds[::2]]
    assert tracker([noted], [GOLD]) == [Payout(rounds=(1, 0, 1), final=-1)]


def test_a_candidate_that_was_not_shown_is_only_shaping(tracker):
    assert paid(tracker, [NEAR, FILM]) == (0,)
    assert paid(GoldRank(), [NEAR, FILM], [NEAR, FILM], [FILM]) == (0.5, 0, 0.5)


def test_soft_shaping_pays_for_a_wider_lead_at_the_same_rank():
    def credit(lead):
        state = monologue([FILM])
        hits = (Hit(passage=FILM, score=900 + lead), Hit(passage=NEAR, score=900))
        state.rounds[0] = replace(state.rounds[0], candidates=hits)
        return GoldRank(softness=1, spread=None)([state], [GOLD])[0].total

    assert 0.5 == credit(0) < credit(1) < credit(5) < 1


@pytest.mark.parametrize("scale", [0.001, 0.03, 40])
def test_soft_shaping_pays_the_same_for_cosines_and_for_bm25_scores(scale):
    def credit(factor, *scores):
        state = monologue([FILM])
        hits = tuple(Hit(passage=p, score=7 + factor * s) for p, s in zip((FILM, NEAR, NEAR), scores, strict=True))
        state.rounds[0] = replace(state.rounds[0], candidates=hits)
        return GoldRank(softness=2, spread=10)([state], [GOLD])[0].total

    assert credit(scale, 9, 8, 0) == pytest.approx(credit(1, 9, 8, 0))
    assert credit(scale, 9, 2, 0) > credit(scale, 9, 8, 0) + 0.3


@given(ROUNDS)
def test_no_monologue_earns_more_than_finding_the_gold(tracker, rounds):
    for reward in (tracker, GoldRank(), GoldRank(softness=2)):
        amounts = paid(reward, *rounds)
        assert min(amounts, default=0) >= 0
        assert sum(amounts) <= 2 + 1e-9


def test_repeats_cost():
    assert paid(Repetition(), [FILM], query="Lego Batman Movie") == (0,)
    assert paid(Repetition(), [FILM], query="Lego Batman Movie Batman Movie Batman Movie") == (-5,)


def test_terms_are_weighted_and_kept_by_name():
    state = monologue([FILM], [NEAR])
    state.answer, state.stop = "a red fox den", StopReason.INVALID_ACTION
    mix = RewardMix({"answer": (0.5, AnswerF1()), "cost": (0.1, RoundCost()), "invalid": (2.0, InvalidAction())})
    assert mix([state], [GOLD])[0] == {
        "answer": Payout(rounds=(0, 0), final=0.4),
        "cost": Payout(rounds=(-0.1, -0.1)),
        "invalid": Payout(rounds=(0, 0), final=-2),
    }
