"""The same environment in TRL's GRPOTrainer, for a model that calls tools: python trl_grpo.py MODEL [RUN] [STEPS]"""

import copy
import sys

from trl import GRPOConfig, GRPOTrainer

from imrag import Environment

model, run, steps = [*sys.argv[1:], *("pretrained", 100)[len(sys.argv) - 2 :]]
shared = Environment.load(run)


class Search:
    def reset(self, **_):
        self.environment, self.earned = copy.copy(shared), 0.0
        return self.environment.reset()[0]

    def search(self, query: str) -> str:
        """Searches the encyclopedia.

        Args:
            query: A question about one fact.
        """
        observation, reward, *_ = self.environment.step(f"search: {query}")
        self.earned += reward
        return observation.rpartition("\nsearch: ")[2]

    def get_reward(self) -> float:
        return self.earned


settings = GRPOConfig("runs/trl", max_steps=int(steps), max_completion_length=512, bf16=False, report_to="none")
print(GRPOTrainer(model, args=settings, environment_factory=Search).train().metrics)
