"""Words and search terms."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import pairwise

import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

_WORD = re.compile(r"\w+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_UNSPACED = re.compile("[\u3041-\u30ff\u3400-\u9fff]+")
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS)
_STEMMER = Stemmer.Stemmer("english")
_SHAPING = frozenset(_STEMMER.stemWords(["many", "much", "use", "need", "get", "make", "kind", "called", "name"]))


def _unaccented(text: str) -> str:
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


def words(text: str) -> list[str]:
    """Returns lower-case words without accents, so that "Lodz" and "Lódz" meet."""
    return _WORD.findall(_unaccented(text).lower())


def cased_words(text: str) -> list[str]:
    return _WORD.findall(_unaccented(text))


@lru_cache(maxsize=1 << 18)
def _stem(word: str) -> str:
    return str(_STEMMER.stemWord(word))


def terms(text: str) -> list[str]:
    """Returns the stems of all but the stop words."""
    return [_stem(word) for word in words(_spaced(text)) if word not in _STOP_WORDS]


def content_terms(question: str) -> set[str]:
    """Leaves out the words that only shape a question, which a passage that answers it need not hold."""
    return set(terms(question)) - _SHAPING


def _spaced(text: str) -> str:
    """Chinese and Japanese have no spaces, so their terms are pairs of letters. A name within English stays whole."""
    if text.isascii() or sum(map(len, _UNSPACED.findall(text))) < len(text) / 5:
        return text
    return _UNSPACED.sub(lambda run: f" {' '.join(map(''.join, pairwise(run[0]))) or run[0]} ", text)


def repeated_terms(query: str, question: str) -> int:
    """Counts a query's repeated terms, beyond those that the question repeats itself."""
    allowed = Counter(terms(question))
    return sum(max(0, count - max(1, allowed[term])) for term, count in Counter(terms(query)).items())


def repeats_a_pair(query: str, question: str) -> bool:
    """Checks whether a query repeats a pair of adjacent words that the question does not repeat."""
    allowed = Counter(pairwise(words(question)))
    return any(count > 1 and allowed[pair] < 2 for pair, count in Counter(pairwise(words(query))).items())
