"""Trains the pretrained agent further with PPO, and tests the gain: python train_and_evaluate.py train.json dev.json"""

import argparse

from imrag import PPO, Environment, evaluate, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("dev")
parser.add_argument("--run", default="pretrained")
parser.add_argument("--steps", type=int, default=20)
arguments = parser.parse_args()

environment = Environment.load(arguments.run, train=arguments.train, eval=arguments.dev, settings={"data.limit": 100})
policy = environment.questioner

before = evaluate(policy, environment)
train(policy, environment, PPO(steps=arguments.steps), out="runs/further")
after = evaluate(policy, environment)

gain = after.compare(before, "f1")
print(f"F1 {after.metrics['f1']:.3f}, a change of {gain.mean:+.3f} [{gain.low:.3f}, {gain.high:.3f}]")
