import json
from dataclasses import asdict, replace

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from imrag.agents.self_rag.paths import Segment
from imrag.agents.tok_rag.arbitration import Dispute
from imrag.evaluation.lines import from_line, to_line
from imrag.evaluation.records import to_record
from imrag.types import Example, Hit, Labels, Monologue, Passage, Payout, Question, Round, StopReason, Transition, Usage


def few(strategy, kind=tuple):
    return st.lists(strategy, max_size=3).map(kind)


text, number, count = st.text(max_size=6), st.floats(allow_nan=False), st.integers(0, 99)
whole = st.builds(Passage, title=st.sampled_from(["A", "B &amp; C", "É"]), sentences=few(text))
passages = whole | whole.map(lambda p: replace(p, sentences=p.sentences[:1], source=p))
transition = Transition(prompt_ids=(1,), action_ids=(2,), log_probs=(-1.0,), entropies=(0.5,), values=(0.0,))
rounds = st.builds(
    Round,
    query=text,
    thought=text,
    candidates=few(st.builds(Hit, passage=passages, score=number)),
    kept=few(passages),
    transition=st.sampled_from([None, transition]),
    valid=st.booleans(),
)
optional = dict.fromkeys(("relevance", "support", "utility"), st.none() | number)
segments = st.builds(Segment, **dict.fromkeys(("p_retrieve", "fluency", "score"), number), **optional)
disputes = st.builds(
    Dispute, **dict.fromkeys(("p_rag", "p_llm", "cos_retrieved", "cos_llm", "share_rag", "share_llm"), number)
)
monologues = st.builds(
    Monologue,
    question=st.builds(Question, id=text, text=text),
    rounds=few(rounds, list),
    abandoned=few(rounds, list),
    stop=st.none() | st.sampled_from(StopReason),
    chosen=st.none() | few(passages),
    answer=st.none() | text,
    segments=few(st.builds(replace, segments, rivals=few(segments)), list),
    disputes=few(disputes, list),
    usage=st.builds(Usage, prompt_tokens=count, generated_tokens=count, prompts=count, trimmed_prompts=count),
)
labels = st.builds(
    Labels,
    answer=text,
    supporting_facts=few(st.tuples(st.sampled_from(["A", "É"]), count)),
    gold=few(whole),
    aliases=few(text),
    by_content=st.booleans(),
)


def rewards(monologues, _):
    return [{"cost": Payout(rounds=(-0.1,) * len(m.rounds), final=len(m.evidence))} for m in monologues]


def saved_parts(monologue):
    each_round = [
        (r.thought, r.query, r.generated, r.valid, [(p.id, p.title, p.sentences) for p in r.kept])
        for r in (*monologue.rounds, *monologue.abandoned)
    ]
    hits = [(hit.passage.id, hit.passage.title, hit.score) for r in monologue.rounds for hit in r.candidates]
    evidence = [(passage.id, passage.title) for passage in monologue.evidence]
    details = json.dumps([d if isinstance(d, dict) else asdict(d) for d in (*monologue.segments, *monologue.disputes)])
    return monologue.question, monologue.answer, monologue.stop, monologue.usage, each_round, hits, evidence, details


@seed(0)
@settings(max_examples=60, deadline=None)
@given(monologues, st.none() | labels, st.booleans())
def test_a_monologue_survives_saving_and_reading(monologue, labels, numbered):
    example = Example(question=monologue.question, paragraphs=(), labels=labels)
    record = to_record(monologue, example, rewards, numbered=numbered)
    record.support, record.supported = (0.0, False) if numbered else (None, None)
    line = json.loads(json.dumps(to_line(record)))
    read = from_line(line)
    assert saved_parts(read.monologue) == saved_parts(monologue)
    assert replace(read, monologue=monologue) == record
    assert json.loads(json.dumps(to_line(read))) == line
    light = from_line(line, with_passages=False)
    assert light.metrics == read.metrics == record.metrics
    assert not any(r.candidates or r.kept for r in (*light.monologue.rounds, *light.monologue.abandoned))
