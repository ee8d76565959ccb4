"""Rewrites a follow-up so that it stands alone. A rule for English finds the gap, and a model says what fills it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from imrag.data.profiles import contains_phrase
from imrag.data.text import content_terms
from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request
from imrag.reasoner.citations import is_yes_or_no

_OPENER = re.compile(r"\A(and|so|also|but|then|ok(ay)?)\b[ ,]*", re.IGNORECASE)
_PRONOUN = re.compile(
    r"\b(?:(?P<owner>its|their|his|her(?= \w))|(?P<place>(?<!is )(?<!are )there)"
    r"|it(?! takes?\b| possible\b| true\b)|they|them|he|she|him|her|(?:this|that) one)\b",
    re.IGNORECASE,
)
_ELLIPSIS = re.compile(r"(?:(?:and )?(?:what|how) about|and) (?!wh|how\b)(\S+(?: \S+){0,3}?)[ ?]*", re.IGNORECASE)
_NAME = re.compile(r"(?<= )[A-Z][\w.+'-]*[\w+](?:(?: and| of)? [A-Z0-9][\w.+'-]*(?<!\.))*")
_ROLE = re.compile(rf"\b(?:the \w+ of )+(?:the )?{_NAME.pattern}")
_ARTICLE = r"(?:\b(?:the|an?) )?"
_LONGEST_NAME = 6


@dataclass(frozen=True)
class Turn:
    question: str
    answer: str
    notes: tuple[str, ...] = ()
    """What the search learned on its way, such as who "the leader" is."""
    stands_alone: bool = False


def standalone(question: str, history: Sequence[Turn], model: TextGenerator | None) -> str:
    """Where the model cannot tell, or there is none, the last question is added in brackets."""
    bare = _OPENER.sub("", question)
    pronoun = _PRONOUN.search(bare)
    other = None if pronoun else _ELLIPSIS.fullmatch(question)
    # After a name, a pronoun means that name.
    if not history or not (other or (pronoun and not _NAME.search(bare[: pronoun.start()]))):
        return question
    *earlier, last = history
    if not last.stands_alone:
        last = replace(last, question=standalone(last.question, earlier, model))
    if model and other and (whole := _with_other_subject(last.question, other[1].rstrip("?"), model)):
        return whole
    if model and pronoun and (name := _referent(pronoun, last, model)):
        name = f"{name}'s" if pronoun["owner"] else f"in {name}" if pronoun["place"] else name
        whole = bare[: pronoun.start()] + name + bare[pronoun.end() :]
        return whole[0].upper() + whole[1:]
    return f"{bare} ({last.question})"


def _referent(pronoun: re.Match[str], last: Turn, model: TextGenerator) -> str:
    learned = [text for text in (*last.notes, last.answer) if 0 < len(text.split()) <= _LONGEST_NAME]
    options = list(dict.fromkeys([*_subjects(last.question), *(text for text in learned if not is_yes_or_no(text))]))
    notes = "".join(f" ({note})" for note in last.notes if note in learned and note != last.answer)
    talk = f"{last.question}{notes} {last.answer[:200]}. {pronoun.string}"
    task = f'In the last question, who or what does "{pronoun[0]}" refer to?\nOPTIONS:'
    said = _asked(model, "\n- ".join([f"{talk}\n\n{task}", *options]))
    return said if contains_phrase(f"{last.question}{notes} {last.answer}", said) else ""


def _subjects(question: str) -> list[str]:
    """Returns the question's names and the roles around them, or else its phrases."""
    return [*_names(question), *_ROLE.findall(question)] or _phrases(question)


def _names(question: str) -> list[str]:
    return [name.removesuffix("'s") for name in _NAME.findall(question)]


def _phrases(question: str) -> list[str]:
    """Returns each run of content words that follows an article, and each other content word."""
    marked = " ".join(w if content_terms(w) or w in ("the", "a", "an") else "|" for w in question.rstrip("?").split())
    return re.findall(r"\b(?:the|an?)(?: (?!(?:the|an?) )[^\s|]+)+|(?<!\S)(?!(?:the|an?)\b)[^\s|]+", marked)


def _with_other_subject(question: str, other: str, model: TextGenerator) -> str:
    names = _names(question)
    options = [*names, *(text for text in _phrases(question) if not any(text in n or n in text for n in names))]
    task = f'Which words of the first question does "{other}" replace?\nOPTIONS:'
    said = _asked(model, "\n- ".join([f'Someone asked "{question}" and then "What about {other}?". {task}', *options]))
    old = next((text for text in options if contains_phrase(said, text) or contains_phrase(text, said)), None)
    if old is None:
        return ""
    article = _ARTICLE * bool(re.match(r"(the|an?) ", other))
    return re.sub(rf"{article}(?<!\w){re.escape(old)}", lambda _: other, question, count=1)


def _asked(model: TextGenerator, prompt: str) -> str:
    return model.generate_briefly([Request(lambda _: prompt)])[0].text.strip(' ."?')
