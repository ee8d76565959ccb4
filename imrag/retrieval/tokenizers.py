"""BM25's tokenizers. An index records the version that made it, so a version never changes once it is released."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import Literal

import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

from imrag.data.text import terms

Version = Literal[1, 2]
Tokenizer = Callable[[str], list[str]]

_STEMMER = Stemmer.Stemmer("english", maxCacheSize=0)
# The list has d, m, o, s, t and y for the sake of "don't" and the like, whose endings are cut off here instead.
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS) - set("dmosty")
_CLITIC = re.compile(r"(?<=[\w.])['\u2019][dmst]\b|(?<=\w)\(s\)|\b[dDO]['\u2019](?=\w)", re.IGNORECASE)
# Soft hyphens, zero-width and direction marks, variation selectors, accents, and Hebrew's and Arabic's vowel marks.
_IGNORED = re.compile(
    "[\xad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff\ufe00-\ufe0f"
    "\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670]"
)
# Decomposition would glue these to the word before them, and 10⁴ would be 104.
_RAISED = re.compile("[\xb2\xb3\xb9\u2070\u2074-\u2079]+|[\xbc-\xbe\u2122\u2150-\u215e]")
# Unicode gives these letters no decomposition.
_PLAIN = dict(zip("øłđðħŧıŋəþæœß", [*"olddhtine", "th", "ae", "oe", "ss"], strict=True))
_FOLDED = str.maketrans({a.upper(): b.upper() for a, b in _PLAIN.items() if a != "ß"} | {"ẞ": "SS"} | _PLAIN)

_HAN = "\u3005\u3400-\u9fff\U00020000-\U000323af"
_HANGUL = "\uac00-\ud7a3"
# Thai, Lao, Burmese, Khmer and kana.
_UNSPACED = re.compile(f"([{_HAN}\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc]+|[{_HANGUL}]+)")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
# \w leaves out the vowel signs of India's scripts.
_WORD = re.compile(r"[\w\u0900-\u0963\u0966-\u0dff]+")
_DOTTED = re.compile(r"\d++(?:\.\d++){1,7}|\d++")
_LANGUAGE = re.compile(r"\b[A-Za-z](?:\+\+|#)")
_NUMBER = re.compile(r"\d+(?:s|st|nd|rd|th)?")
# McCartney and DeVito are names, and have no parts.
_BOUNDARY = re.compile(
    r"_+|(?<=[a-z])(?<!^(?:Mc|De|Di|La|Le))(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)"
)
_SMALL_VOWEL, _CAPITAL_VOWEL = (re.compile(rf"[{pair}](?<=[\s-].)(?![\w'\u2019])") for pair in ("ai", "AI"))
# Most tokens are such a word, which needs none of the rules above.
_PLAIN_WORD = re.compile(r'["(]*([A-Za-z][a-z]+)[")?!.,;:]*')
_LONGEST_WORD = 40


def _normalized(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", _RAISED.sub(r" \g<0> ", text))
    return unicodedata.normalize("NFC", _IGNORED.sub("", decomposed)).translate(_FOLDED)


def _ngrams(run: str) -> list[str]:
    """Returns character bigrams, and the characters that can be words alone. A Korean noun precedes its particle."""
    alone = [run[0]] if len(run) == 1 or "\uac00" <= run[0] <= "\ud7a3" else _IDEOGRAPH.findall(run)
    return [*alone, *map("".join, pairwise(run))]


def _word_terms(word: str) -> Iterator[str]:
    """An identifier gives its parts and the whole, which is the same in snake case as in camel case."""
    parts = [word] if _NUMBER.fullmatch(word) else list(filter(None, _BOUNDARY.split(word)))
    for part in [*parts, "".join(parts)] if len(parts) > 1 else parts:
        # In capitals, "IT" and "WHO" are names.
        if part.casefold() not in _STOP_WORDS or (len(part) > 1 and part.isupper()):
            yield _STEMMER.stemWord(part.casefold())


@lru_cache(maxsize=1 << 18)
def _token_terms(token: str) -> tuple[str, ...]:
    """Returns the terms of text that holds no space."""
    if plain := _PLAIN_WORD.fullmatch(token):
        word = plain[1].lower()
        return () if word in _STOP_WORDS else (_STEMMER.stemWord(word),)
    found: list[str] = []
    for number, run in enumerate(_UNSPACED.split(token if token.isascii() else _normalized(token))):
        if number % 2:
            found += _ngrams(run)
            continue
        found += (term for word in _WORD.findall(_CLITIC.sub("", run)) for term in _word_terms(word))
        found += map(str.lower, _LANGUAGE.findall(run))
        for version in _DOTTED.findall(run):
            # 2.4.1 is found by 2.4 too.
            found += list(accumulate(version.split("."), "{}.{}".format))[1:]
    return tuple(found)


def _lettered(text: str) -> Iterator[str]:
    """Ties "A" and "I" to the word before them, as in "vitamin A". Alone they are an article and a pronoun."""
    # Where the writer uses capitals, a small "a" is the article.
    for letter in (_SMALL_VOWEL if text[1:].islower() else _CAPITAL_VOWEL).finditer(text):
        before = text[max(0, letter.start() - _LONGEST_WORD) : letter.start() - 1].split()
        if before and before[-1][-1].isalpha():
            yield from (f"{term} {letter[0].lower()}" for term in _token_terms(before[-1])[-1:])


def _second_version(text: str) -> list[str]:
    tokens = text.split()
    if len(tokens) > 2 and text.isupper():
        tokens = text.lower().split()
    # A Chinese paragraph is one token, and caching such tokens would hold the corpus in memory.
    terms_of = _token_terms if max(map(len, tokens), default=0) <= _LONGEST_WORD else _token_terms.__wrapped__
    return [*chain.from_iterable(map(terms_of, tokens)), *_lettered(text)]


TOKENIZERS: dict[Version, Tokenizer] = {1: terms, 2: _second_version}
