"""Finds what questions can be written about: facts in a corpus, and pairs of them that share a name."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from imrag.data.profiles import contains_phrase, short_name_of
from imrag.data.text import cased_words, content_terms
from imrag.types import Passage

_CELL = re.compile(r"(?<=\w: )[^;:]{1,40}?(?=;|\.?$)")
_NAME_OR_NUMBER = re.compile(r"(?<![\w/.-])(?:[A-Z][\w'+-]*(?: [A-Z][\w'+-]*)*|\d[\d,.]*\d)(?![\w:/'+-])")
_LOWER_CASE_WORD = re.compile(r"(?<![\w/.-])[a-z][\w-]*(?![\w:/-]|\.\w)")
_LONGEST_SENTENCE, _FIRSTS, _SECONDS = 400, 3, 5


@dataclass(frozen=True)
class Fact:
    passage: Passage
    sentence: str
    answer: str
    about: str = ""
    """The question must name this."""


def facts_of(passages: Sequence[Passage]) -> list[Fact]:
    """An answer is a table's cell, a number, a title or a name. A word also written in lower case is no name."""
    titles = set(map(_title, passages))
    common = {word for passage in passages for word in cased_words(passage.text) if word.islower()} - titles
    facts = []
    for passage in passages:
        for sentence in (" ".join(text.split()) for text in passage.sentences if len(text) <= _LONGEST_SENTENCE):
            if len(answers := _CELL.findall(sentence)) < 3:
                names = [text for text in _NAME_OR_NUMBER.findall(sentence) if text.lower() not in common]
                names += [word for word in _LOWER_CASE_WORD.findall(sentence) if word in titles]
                answers = names if _is_prose(sentence) else []
            facts += [Fact(passage, sentence, text.removeprefix("The ")) for text in answers if content_terms(text)]
    return list(dict.fromkeys(facts))


def bridges(facts: Sequence[Fact], rng: random.Random) -> Iterator[tuple[Fact, Fact]]:
    """Pairs facts whose answer is a name with other passages' facts about it. Titles come first, as the best names.

    A name's few facts are paired in every way, since each costs a question and a pair costs none.
    """
    naming, titled, stated = defaultdict[str, list[Fact]](list), defaultdict[str, list[Fact]](list), defaultdict(list)
    for fact in rng.sample(facts, len(facts)):
        naming[fact.answer.lower()].append(fact)
        titled[_title(fact.passage)].append(fact)
        stated[fact.passage, fact.sentence].append(fact)
    for name in sorted(filter(lambda name: name[0].isalpha(), naming), key=lambda name: name not in titled):
        # A sentence that opens with a name says most about it.
        mentions = sorted(naming[name], key=lambda fact: not fact.sentence.lower().startswith(name))
        about = dict.fromkeys([*(f for m in mentions for f in stated[m.passage, m.sentence]), *titled.get(name, ())])
        seconds = [replace(f, about=mentions[0].answer) for f in about if not contains_phrase(f.answer, name)]
        for first, second in product(mentions[:_FIRSTS], seconds[:_SECONDS]):
            if not contains_phrase(str(first.passage), second.answer):
                yield first, second


def _title(passage: Passage) -> str:
    return short_name_of(passage).lower()


def _is_prose(sentence: str) -> bool:
    """Code, addresses and lists of keys give no good question."""
    pieces = sentence.split()
    return sum(piece.strip(",.").isalpha() for piece in pieces) >= max(5, 0.6 * len(pieces))
