"""The span reader, and the Refiner that it is part of."""

import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

from helpers import corpus, passage
from imrag.data.encyclopedia import generate
from imrag.models.pool import Models
from imrag.refiners.reading import ReadingRefiner
from imrag.refiners.span_reader import SpanReader
from imrag.retrieval.bm25 import BM25
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.gold_rounds import gold_rounds
from imrag.training.supervised.reading import train_reader
from imrag.training.supervised.spans import places_of

EXAMPLES = generate(train_size=6, eval_size=1, validation=0, multihop=True).train
CORPUS = corpus(*{p for example in EXAMPLES for p in example.paragraphs})
ROUNDS = [round_ for example in EXAMPLES for round_ in gold_rounds(example, BM25(corpus=CORPUS), 6) if round_.wrong]


def test_training_teaches_the_answer_and_which_passage_holds_it(tiny, models, tmp_path):
    reader = SpanReader(models=models, model=tiny["reader"])

    def scores():
        gold = reader.read([(r.search.query, r.hop.passage) for r in ROUNDS])
        wrong = reader.read([(r.search.query, r.wrong[0]) for r in ROUNDS])
        exact = sum(reading.answer == r.hop.answer for reading, r in zip(gold, ROUNDS, strict=True))
        return exact / len(ROUNDS), sum(a.relevance > 0 > b.relevance for a, b in zip(gold, wrong, strict=True)) / len(
            ROUNDS
        )

    assert max(scores()) < 0.3
    schedule = Schedule(epochs=80, learning_rate=0.01, batch_size=8, save_every=1000)
    train_reader(reader, ROUNDS, Training("reader", schedule, 0, tmp_path, tmp_path), wrong_share=1)
    assert min(scores()) > 0.6


def test_a_long_passage_is_read_in_windows_of_whole_sentences(tiny, models):
    reader = SpanReader(models=models, model=tiny["reader"], window_words=8, windows=3)
    long = passage("Title", *(f"Sentence number {n} ends." for n in range(9)))
    assert [w.sentences for w in reader.windows("Why?", long)] == [long.sentences[n : n + 2] for n in (0, 2, 4)]
    reading, bare = reader.read([("Why?", long), ("Why? " * 500, passage("", ""))])
    assert len(reading.support) == 6
    assert reading.answer in str(long) and len(bare.support) == 1


def test_only_close_candidates_are_read_and_the_reader_can_reorder_them(tiny, models):
    parts = {"models": models, "corpus": CORPUS, "model": tiny["reranker"], "lora_rank": 4}
    parts["reader"] = SpanReader(models=models, model=tiny["reader"])
    searches, hits = [r.search for r in ROUNDS], [r.hits for r in ROUNDS]
    narrow, plain, weighted = (
        ReadingRefiner(**parts, read_margin=margin, reader_weight=weight).refine(searches, hits)
        for margin, weight in [(0, 0), (99, 0), (99, 1000)]
    )
    assert all(bool(hit.reading) == (place < 3) for own in plain for place, hit in enumerate(own))
    assert all(own[0].reading and not own[1].reading for own in narrow)
    assert all(own[0].reading.relevance == max(hit.reading.relevance for hit in own[:3]) for own in weighted)
    assert [own[0].passage for own in plain] != [own[0].passage for own in weighted]


def test_in_int8_the_reader_uses_its_adapter(tiny, tmp_path):
    torch.manual_seed(0)
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny["reader"])
    size = {"hidden_size": 256, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = hf.RobertaConfig(vocab_size=len(tokenizer), pad_token_id=0, type_vocab_size=2, **size)
    for part in (hf.RobertaForQuestionAnswering(config), tokenizer):
        part.save_pretrained(tmp_path / "roberta")

    def relevance(precision, scale):
        reader = SpanReader(models=Models(cache=tmp_path, precision=precision), model=str(tmp_path / "roberta"))
        torch.manual_seed(0)
        weights = reader.model.weights()
        reader.model.assign({n: scale * torch.randn_like(w) if "lora_B" in n else w for n, w in weights.items()})
        return torch.tensor([r.relevance for r in reader.read([(r.search.query, r.hop.passage) for r in ROUNDS])])

    exact = relevance("fp32", 0.1)
    assert (relevance("auto", 0.1) - exact).abs().mean() < 0.2 * (relevance("fp32", 0) - exact).abs().mean()


@given(
    st.lists(st.sampled_from(["Ada", "Lórn", "1921", "of"]), min_size=1, max_size=3), st.sampled_from([" ", ", ", "-"])
)
def test_an_answer_is_found_whatever_its_case_accents_and_punctuation(answer, gap):
    shown = gap.join(answer)
    text = f"See ({shown}), and so on."
    assert [text[start:end] for start, end in places_of(" ".join(answer).lower().replace("ó", "o"), text)] == [shown]
