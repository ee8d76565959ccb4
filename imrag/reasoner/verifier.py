"""A language model that judges an answer by its evidence. The prompts have the form of MultiRC's and of ANLI's."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import logit

from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request
from imrag.reasoner.citations import is_yes_or_no
from imrag.reasoner.reader import Proposed
from imrag.types import Passage

_POLAR = re.compile(
    r"(?:(?:and|so|but),? )?(is|are|was|were|do|does|did|can|could|may|must|should|will|would|has|have)(n['’]t)? "
    r"(?!you (tell|show|list|explain|name|give|know|find|say|describe)\b)(?!.* or )",
    re.IGNORECASE,
)
_SUREST = 0.995


class Judgement(NamedTuple):
    answer: str
    """The proposed one, unless the question wants a yes or a no and got neither. It is empty where neither follows."""
    log_odds: float


def is_polar(question: str) -> bool:
    return bool(_POLAR.match(question.strip()))


def verify(model: TextGenerator, cases: Sequence[Proposed]) -> list[Judgement]:
    replies = model.generate_briefly(list(map(_request, cases)), log_probs=True)
    judgements = []
    for case, reply in zip(cases, replies, strict=True):
        said = next(iter(re.findall(r"^\W*(yes|no)\b", reply.text.lower())), "")
        # The first token's probability stands for the word's. A server may give none.
        sure = float(logit(min(max(math.exp(sum(reply.log_probs[:1])), 0.5), _SUREST)))
        if not _wants_yes_or_no(case):
            judgements.append(Judgement(case.answer, sure if said == "yes" else -sure))
        elif is_yes_or_no(case.answer) and said:
            judgements.append(Judgement(case.answer, sure if said == case.answer.strip(" .").lower() else -sure))
        else:
            judgements.append(Judgement(said, sure if said else -sure))
    return judgements


def _wants_yes_or_no(case: Proposed) -> bool:
    return is_polar(case.question) or is_yes_or_no(case.answer)


def _request(case: Proposed) -> Request:
    if _wants_yes_or_no(case):
        task = f"Based on that paragraph, {case.question}\n\nOPTIONS:\n- Yes\n- It's impossible to say\n- No"
    else:
        task = (
            f'Question: "{case.question}"\n\nResponse: "{case.answer}"\n\n'
            "Does the response correctly answer the question?\n\nOPTIONS:\n- no\n- yes"
        )
    # As a passage, the evidence is trimmed to the model's budget.
    evidence = Passage(title="Text", sentences=tuple(re.split(r"(?<=[.!?])(?= )", case.context)))
    return Request(lambda show: f"{show(evidence).removeprefix('Text: ')}\n\n{task}", [evidence])
