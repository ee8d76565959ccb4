"""Recovery from a wrong passage: several chains of evidence for a question, and a final choice among what they saw.

Both read a Refiner's score as the log-odds that a passage is gold, which is what the trained Refiner gives.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imrag.types import Hit, Monologue, Passage, Round


def _log_probability(hit: Hit) -> float:
    return -float(np.logaddexp(0.0, -hit.score))


def _kept(round_: Round) -> list[Hit]:
    return [hit for hit in round_.candidates if hit.passage in round_.kept]


def _mean_log_prob(chain: Monologue) -> float:
    """Returns the mean log-probability of its passages: a sum would favour whichever chain stopped first."""
    probabilities = [_log_probability(hit) for round_ in chain.rounds for hit in _kept(round_)]
    return math.fsum(probabilities) / len(probabilities) if probabilities else -math.inf


@dataclass
class Beam:
    """One question's chains. They share one `usage`, so that the cost of those given up is counted."""

    chains: list[Monologue]
    played: list[Round]

    def branch(self, width: int, margin: float) -> None:
        """Each chain that played the last round might have kept a runner-up. The best `width` go on."""
        options = []
        for chain in self.chains:
            options.append(chain)
            if chain.stop is None:
                last = chain.rounds[-1]
                self.played.append(last)
                for hit in last.candidates[len(last.kept) :][: width - 1]:
                    other = replace(last, kept=(*last.kept[:-1], hit.passage))
                    options.append(replace(chain, rounds=[*chain.rounds[:-1], other]))
        distinct: dict[frozenset[Passage], Monologue] = {}
        for chain in sorted(options, key=_mean_log_prob, reverse=True):
            distinct.setdefault(frozenset(chain.evidence), chain)
        best, *others = list(distinct.values())[:width]
        self.chains = [best, *(chain for chain in others if _mean_log_prob(chain) >= _mean_log_prob(best) - margin)]

    def winner(self) -> Monologue:
        # A chain that stopped with a single passage has not shown that it leads anywhere.
        best = max(self.chains, key=lambda chain: (len(chain.evidence) > 1, _mean_log_prob(chain)))
        best.abandoned = [r for r in self.played if all(r.candidates is not own.candidates for own in best.rounds)]
        return best


def choose(monologue: Monologue, count: int) -> tuple[Passage, ...]:
    """Returns the `count` best kept passages, in the order found. Runners-up fill any places that are left."""
    kept = [hit for round_ in monologue.rounds for hit in _kept(round_)]
    best = _best_first(kept)[:count]
    chosen = [passage for passage in monologue.evidence if passage in best]
    seen = _best_first([hit for round_ in (*monologue.rounds, *monologue.abandoned) for hit in round_.candidates])
    spare = {p.whole: p for p in reversed(seen) if all(p.whole != other.whole for other in chosen)}
    return tuple([*chosen, *(p for p in seen if spare.get(p.whole) is p)][:count])


def _best_first(hits: Sequence[Hit]) -> list[Passage]:
    return list(dict.fromkeys(hit.passage for hit in sorted(hits, key=lambda hit: -hit.score)))
