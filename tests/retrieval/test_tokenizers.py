"""What BM25's second tokenizer finds, and which tokenizer an index is searched with."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import corpus, passage, search, write
from imrag.errors import SearchIndexError
from imrag.index import manifest
from imrag.index.corpus import from_index, index_of
from imrag.index.folder import Index
from imrag.retrieval.bm25 import BM25
from imrag.retrieval.rank_bm25 import RankBM25
from imrag.retrieval.tokenizers import TOKENIZERS

QUERIES = {
    "Send the ac\xadknowl\u200bedge\xadment by post.": ["acknowledgement"],
    "Raise pool_idle_timeout on busy days.": ["idle timeout", "poolIdleTimeout"],
    "Then parseHTTPHeader runs twice.": ["http header", "parse_http_header", "parsehttpheader"],
    "Firmware 3.7.12 mends the fan.": ["What is new in firmware 3.7.12?", "firmware 3.7"],
    "Firmware 12.3.7 mends the fan.": ["firmware 12.3.7"],
    "Firmware v7.12.3 mends the fan.": ["firmware 7.12.3"],
    "Hangar A holds gliders of several kinds.": ["What is in hangar A?", "what does hangar a hold"],
    "Hangar T holds balloons of several kinds.": ["What is in hangar T?"],
    "Hangar B holds a jet.": ["hangar b"],
    "The driver is in C++ throughout.": ["C++ driver"],
    "The driver is in C#.": ["C# driver"],
    "Use the command systemctl reload nginx on the staging machine来更新证书": ["更新证书", "nginx"],
    "他的狗跑得快。": ["狗"],
    "공장은 대구에서 멀다.": ["대구", "공장이"],
    "Bodø and Łódź have a Großmarkt.": ["Bodo", "Lodz", "grossmarkt"],
    "दिल्ली में बारिश": ["दिल्ली"],
}
PASSAGES = corpus(*(passage("", text) for text in QUERIES))


@pytest.mark.parametrize("kind", [BM25, RankBM25])
def test_each_query_ranks_its_passage_strictly_first(kind):
    retriever = kind(corpus=PASSAGES, tokenizer=2)
    for text, queries in QUERIES.items():
        for query in queries:
            first, *rest = retriever.retrieve([search(query)], 2)[0]
            assert first.passage.sentences == (text,), query
            assert all(hit.score < first.score for hit in rest), query


def test_ordinary_english_keeps_its_terms():
    text = "McAdam's crew didn't build a road in the 1820s, and I'm told they'd rather (not) walk."
    assert TOKENIZERS[2](text) == TOKENIZERS[1](text)


@given(st.text("aAéÅøß한글猫が_.1 ", max_size=20), st.integers(0, 20))
def test_soft_hyphens_and_unicode_forms_lose_no_word(text, place):
    def words(text):
        return [term for term in TOKENIZERS[2](text) if " " not in term]

    assert words(f"{text[:place]}\xad{text[place:]}".lower()) == words(unicodedata.normalize("NFD", text.lower()))


@pytest.mark.parametrize(("built", "asked"), [(1, 2), (2, 1)])
def test_an_index_is_searched_with_its_own_tokenizer_until_it_gains_another(tmp_path, capsys, built, asked):
    source, folder = write(tmp_path / "corpus.json", [{"title": "Bodø", "text": "A town."}]), tmp_path / "index"

    def finds(index, **settings):
        retriever = BM25(corpus=from_index("index", index), **settings)
        return [bool(hits) for hits in retriever.retrieve([search("Bodø"), search("Bodo")], 1)]

    assert finds(index_of(source, tmp_path, folder), tokenizer=built) == [True, built == 2]
    assert [manifest.settings_of(part).get("tokenizer", 1) for part in folder.glob("bm25-*")] == [built]
    assert finds(Index(folder), tokenizer=asked) == [True, built == 2]
    assert f"tokenizer, version {built}" in capsys.readouterr().err
    with pytest.raises(SearchIndexError, match="k1 is"):
        finds(Index(folder), tokenizer=asked, k1=2)
    finds(Index(folder, writable=True), tokenizer=asked)
    assert (finds(Index(folder), tokenizer=1), finds(Index(folder), tokenizer=2)) == ([True, False], [True, True])
