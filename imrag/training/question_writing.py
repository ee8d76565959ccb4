"""Has a model write one-hop and two-hop questions from an index's own passages, which are then their gold."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from pydantic import NonNegativeInt

from imrag.data.profiles import contains_phrase
from imrag.data.splits import Splits, split
from imrag.data.text import content_terms
from imrag.errors import ConfigError, DataError
from imrag.index.folder import Index
from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request
from imrag.reasoner.reader import Proposed, Reader
from imrag.reasoner.verifier import verify
from imrag.runtime import progress
from imrag.runtime.files import digest
from imrag.runtime.ranges import Fraction
from imrag.training.facts import Fact, bridges, facts_of
from imrag.types import Example, Labels, Question, Step

_DESCRIPTIONS = (
    (re.compile(r"(?:Who|What|Which) (?:is|was) (?:the name of )?(the .+?)(?: called)?\?"), r"\1"),
    (re.compile(r"Who (?!do|did|is\b|was\b)(.+)\?"), r"the person who \1"),
    (re.compile(r"(?:What|Which) (\w+) (?!do|did)((?:is|was|has|will|\w+s|\w+ed) .+)\?"), r"the \1 that \2"),
    (re.compile(r"(?:What|Which) (\w+) does (.+ \w+[^s])\?"), r"the \1 that \2s"),
    (re.compile(r"Where (is|was) (.+?) (\w+ed|built|kept|held)\?"), r"the place where \2 \1 \3"),
)
_PASSAGES, _CHUNK, _FEWEST = 20_000, 64, 10
_TWO_HOPS_TO_ONE = 5
_READ_RIGHT, _ACCEPTED = math.log(0.5), 2.0


def written(
    *,
    index: Path | None,
    writer: TextGenerator,
    reader: Reader,
    one_hop: NonNegativeInt = 20,
    two_hop: NonNegativeInt = 2000,
    eval_share: Fraction = 0.25,
    validation: NonNegativeInt = 40,
) -> Splits:
    """Tries `one_hop` facts and `two_hop` pairs. A question stays if it needs its passages, and they answer it."""
    if index is None:
        raise ConfigError("the questions are written from your documents: add index=DIR")
    passages, rng = Index(index).passages, random.Random(0)
    facts = facts_of([passages[n] for n in rng.sample(range(len(passages)), min(len(passages), _PASSAGES))])
    singles, pairs = rng.sample(facts, min(one_hop, len(facts))), list(islice(bridges(facts, rng), two_hop))
    firsts = _questions([first for first, _ in pairs], writer, reader, described)
    pairs = [pair for pair in pairs if pair[0] in firsts]
    asked = firsts | _questions([*singles, *(second for _, second in pairs)], writer, reader, bool)
    writer.models.release(writer.model)
    groups: dict[str, dict[str, Example]] = defaultdict(dict)
    for chain in (chain for chain in [*zip(singles, strict=True), *pairs] if chain[-1] in asked):
        for example in (_example(chain, asked), *(_example([fact], asked) for fact in chain)):
            if not contains_phrase(example.question.text, chain[-1].answer):
                groups[chain[0].answer.lower()][example.question.text] = example
    return _splits(list(groups.values()), eval_share, validation, rng)


def _splits(groups: list[dict[str, Example]], share: float, validation: int, rng: random.Random) -> Splits:
    """The questions through one name stay together with their steps, and no question stands on both sides."""
    rng.shuffle(groups)
    cut = math.ceil(share * len(groups))
    held, kept = ({text: e for group in part for text, e in group.items()} for part in (groups[:cut], groups[cut:]))
    train = _mostly_of_two_hops([example for text, example in kept.items() if text not in held], rng)
    if len(train) < _FEWEST or not held:
        raise DataError(
            f"only {len(train) + len(held)} good questions could be written; "
            "index more documents, raise data.one_hop and data.two_hop, or name a stronger data.writer.model"
        )
    return split(train, list(held.values()), limit=None, train_limit=None, validation=validation)


def _mostly_of_two_hops(examples: list[Example], rng: random.Random) -> list[Example]:
    """One hop is far easier to write, and a Questioner that sees little else learns to stop after one search."""
    single = [example for example in examples if len(example.paragraphs) == 1]
    double = len(examples) - len(single)
    spare = rng.sample(single, max(0, len(single) - max(double // _TWO_HOPS_TO_ONE, _FEWEST - double)))
    return [example for example in examples if example not in spare]


def _questions(
    facts: Sequence[Fact], writer: TextGenerator, reader: Reader, is_of_use: Callable[[str], object]
) -> dict[Fact, str]:
    distinct, good = list(dict.fromkeys(facts)), dict[Fact, str]()
    with progress.bar("Writing questions", len(distinct)) as show:
        for start in range(0, len(distinct), _CHUNK):
            chunk = distinct[start : start + _CHUNK]
            pairs = zip(chunk, _generated(writer, list(map(_prompt, chunk))), strict=True)
            fair = [(fact, text) for fact, text in pairs if _is_fair(fact, text) and is_of_use(text)]
            answered = _answered(fair, writer, reader)
            recalled = _generated(writer, [f"Answer in a few words: {text}" for _, text in answered])
            good |= {
                f: q for (f, q), said in zip(answered, recalled, strict=True) if not contains_phrase(said, f.answer)
            }
            show(start + len(chunk), "")
    return good


def _answered(asked: list[tuple[Fact, str]], writer: TextGenerator, reader: Reader) -> list[tuple[Fact, str]]:
    """The reader must find the answer in its passage, and the writer must accept it from its sentence."""
    read = reader([Proposed(text, str(fact.passage), fact.answer) for fact, text in asked])
    asked = [pair for pair, log_prob in zip(asked, read, strict=True) if log_prob >= _READ_RIGHT]
    judged = verify(writer, [Proposed(text, f"{f.passage.heading}: {f.sentence}", f.answer) for f, text in asked])
    return [pair for pair, said in zip(asked, judged, strict=True) if said.log_odds >= _ACCEPTED]


def _generated(writer: TextGenerator, prompts: Sequence[str]) -> list[str]:
    texts = writer.generate_cached([Request(lambda _, text=text: text) for text in prompts])  # type: ignore[misc]
    lines = [text.partition("\n")[0].strip() for text in texts]
    return [line[:1].upper() + line[1:] for line in lines]


def _prompt(fact: Fact) -> str:
    about = f" about {fact.about}" if fact.about else ""
    return f'{fact.passage.heading}: {fact.sentence}\n\nWrite a question{about} whose answer is "{fact.answer}".'


def _is_fair(fact: Fact, question: str) -> bool:
    is_whole = question.endswith("?") and len(content_terms(question)) > 1
    is_about = not fact.about or re.search(_named(fact.about), question, re.IGNORECASE) is not None
    return is_whole and is_about and not contains_phrase(question, fact.answer)


def _named(name: str) -> str:
    return rf"(?:\bthe )?(?<![\w-]){re.escape(name)}(?![\w-])"


def described(question: str) -> str | None:
    """Turns "Who leads Heron?" into "the person who leads Heron", where a rule for English can."""
    return next((match.expand(form) for rule, form in _DESCRIPTIONS if (match := rule.fullmatch(question))), None)


def _example(chain: Sequence[Fact], asked: dict[Fact, str]) -> Example:
    first, last, gold = chain[0], chain[-1], tuple(fact.passage for fact in chain)
    steps, text = [Step(asked[first], first.answer, first.passage.id)], asked[first]
    if len(chain) > 1:
        open_question = re.sub(_named(last.about), "#1", asked[last], count=1, flags=re.IGNORECASE)
        steps.append(Step(open_question, last.answer, last.passage.id))
        text = open_question.replace("#1", described(text) or "")
    facts = tuple((passage.title, 0) for passage in gold)
    labels = Labels(
        answer=last.answer,
        supporting_facts=facts,
        gold=gold,
        steps=tuple(steps),
        own=True,
        by_content=True,
        numbered=False,
    )
    kind = f"model-written, {len(chain)} hop{'s' * (len(chain) > 1)}"
    return Example(question=Question(id=digest(text)[:12], text=text), paragraphs=gold, labels=labels, type=kind)
