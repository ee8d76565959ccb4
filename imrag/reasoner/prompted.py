"""Questioners that are prompted, not trained."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pydantic import PositiveInt

from imrag.models.prompts import Show
from imrag.protocols import Action
from imrag.reasoner.actions import parse
from imrag.reasoner.prompts import questioner_prompt
from imrag.reasoner.reasoner import Reasoner
from imrag.types import Monologue

_INSTRUCTIONS = """\
You gather evidence for a question that needs several facts. Write the next step and nothing else.
While a fact is missing, write "search:" and a short query for it. Once all are found, write "answer now".

question: In which city was the composer of The Magic Flute born?
found: The Magic Flute: The Magic Flute is an opera by Wolfgang Amadeus Mozart.
step 2: search: Wolfgang Amadeus Mozart birthplace

question: Which is longer, the Nile or the Rhine?
found: Nile: The Nile is about 6,650 km long.
found: Rhine: The Rhine is about 1,230 km long.
step 3: answer now

question: Were Marie Curie and Niels Bohr both physicists?
found: Marie Curie: Marie Curie was a physicist and chemist.
step 2: search: Niels Bohr

"""
_OPENING = re.compile(r"^[\s\"'`*]*(?:step \d+:\**)?[\s\"'`*]*", re.IGNORECASE)
_RUNNING_ON = re.compile(r"\s(?:found|searched|question|step \d+):|(?<=answer now)\W", re.IGNORECASE)

# An initial or a title such as "St." does not end a sentence.
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!?](?=\s|$)")
_CONCLUSION = re.compile(r"\banswer(?: is\b|:)", re.IGNORECASE)


class PromptedQuestioner(Reasoner):
    """A frozen model, given instructions and three examples in place of training."""

    name = "questioner"

    def render(self, monologue: Monologue, show: Show) -> str:
        return _INSTRUCTIONS + questioner_prompt(monologue, show, with_queries=True)

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        replies = self.generate([*map(self.request, monologues)], temperature)
        return [parse(first_step(" ".join(_line_with_action(r.text).split())), r.transition) for r in replies]


def _line_with_action(text: str) -> str:
    """A chat model likes to explain itself, before and after."""
    return next((line for line in text.splitlines() if parse(first_step(line)).valid), text)


def first_step(text: str) -> str:
    """A prompted model dresses its step up, and often goes on to imagine the next."""
    return _RUNNING_ON.split(_OPENING.sub("", text))[0].rstrip("`*")


@dataclass(kw_only=True, eq=False)
class ChainOfThought(Reasoner):
    """IRCoT's reasoning step: the next sentence of a chain of thought, which is also the next query."""

    name = "agent.reasoner"
    max_new_tokens: PositiveInt = 40

    def render(self, monologue: Monologue, show: Show) -> str:
        so_far = " ".join(round_.thought for round_ in monologue.rounds if round_.thought)
        task = f"Q: Answer the following question by reasoning step-by-step.\n{monologue.question.text}"
        return "\n".join([*map(show, monologue.evidence), task, f"A: {so_far}".strip()])

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        """A sentence that gives the answer has no query."""
        actions = []
        replies = self.generate([*map(self.request, monologues)], temperature)
        for monologue, reply in zip(monologues, replies, strict=True):
            sentence = next_sentence(reply.text, [round_.thought for round_ in monologue.rounds])
            query = None if not sentence or _CONCLUSION.search(sentence) else sentence
            actions.append(Action(query=query, thought=sentence, transition=reply.transition))
        return actions


def next_sentence(text: str, so_far: Sequence[str]) -> str:
    """Returns the first that is new: a model that is asked to go on often starts again from the top."""
    ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    sentences = (text[start:end].strip() for start, end in pairwise(ends))
    return next((sentence for sentence in sentences if sentence and sentence not in so_far), "")
