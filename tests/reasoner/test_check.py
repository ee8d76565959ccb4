import pytest

from helpers import monologue, passage
from imrag.errors import ModelError
from imrag.reasoner.check import Entailment, Provenance, claim


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Who leads Heron?", "Zogen Nibal", "Zogen Nibal leads Heron."),
        ("The young man who leads plays what?", "violin", "The young man who leads plays violin."),
        ("Which is older, Heron or Latar?", "Latar", "Latar is older."),
        ("Is Heron a bird?", "no", "Is Heron a bird."),
    ],
)
def test_the_answer_takes_the_place_of_the_asking_word(question, answer, expected):
    assert claim(question, answer) == expected


def test_support_is_entailment_by_the_cited_sentences_times_relevance(tiny, models):
    entailment = Entailment(models=models, model=tiny["entailment"])
    check = Provenance(models=models, entailment=entailment, model=tiny["reranker"], threshold=1e-9)
    found = [passage("Heron", "Heron is a bird.")], [passage("Latar", "Latar is a river.")]
    cases = [monologue(*rounds, question="Is Heron a bird?") for rounds in (found, found, [], found)]
    for case, answer in zip(cases, ["yes", "no", "yes", ""], strict=True):
        case.answer = answer
    yes, no, *baseless = check(cases)
    (entailed,) = entailment([("Heron: Heron is a bird. Latar: Latar is a river.", "Is Heron a bird.")])
    relevance = max(yes.relevance.values())
    assert (yes.support, no.support) == pytest.approx((entailed * relevance, (1 - entailed) * relevance), abs=1e-5)
    assert yes.supported
    assert [(verdict.support, verdict.supported) for verdict in baseless] == [(0, False)] * 2


def test_a_model_that_does_not_judge_entailment_is_refused(tiny, models):
    with pytest.raises(ModelError, match="no class called 'entailment'"):
        Entailment(models=models, model=tiny["reranker"])
