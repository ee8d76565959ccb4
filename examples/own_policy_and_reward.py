"""Plays a policy of your own for a reward of your own: python own_policy_and_reward.py [RUN]"""

import sys

from imrag import Environment, evaluate
from imrag.types import Payout


def policy(observation):
    """Searches with the question, then with the best passage that it found, and has the Answerer answer."""
    lines = observation.splitlines()
    found = [line.removeprefix("found: ") for line in lines if line.startswith("found: ")]
    searches = sum(line.startswith("search: ") for line in lines)
    return "answer now" if searches == 2 else f"search: {found[0] if found else lines[0].removeprefix('question: ')}"


def brevity(monologues, labels):
    """Each word of a query costs 1."""
    return [Payout(rounds=tuple(-len(r.query.split()) for r in monologue.rounds)) for monologue in monologues]


environment = Environment.load(*sys.argv[1:], settings={"data.limit": 20})
environment.rewards = environment.rewards.plus("brevity", brevity, weight=0.01)

observation, _ = environment.reset(seed=0)
terminated = truncated = False
while not (terminated or truncated):
    action = policy(observation)
    observation, reward, terminated, truncated, info = environment.step(action)
    print(f"{reward:+.2f} for {action[:60]}")

print(f"F1 {evaluate(policy, environment).metrics['f1']:.3f}")
