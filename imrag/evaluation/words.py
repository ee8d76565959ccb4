"""Splits an answer into the words that are compared."""

import re
import string
import unicodedata

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\U00020000-\U0003134f]")
_DASH = re.compile("[\u2010-\u2015\u2212]")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(,\d{3})+(?![\d]|,\d)")
_BARE_POINT = re.compile(r"(?<![\w.])(?=\.\d)")
_MEANINGFUL_OR_MARK = re.compile(
    r"""(
        (?<=\d)[-.,:/^](?=-?\d)         # 1.5, 10-20, 3/4
        | (?<!\w)[-<>](?=[$€£]?\d)      # -18, <5
        | (?<=[a-z])[-+\#]+(?![\w-])    # A+, O-, C#
    ) | [\W_]""",
    re.VERBOSE,
)


def official_words(answer: str) -> list[str]:
    return _ARTICLE.sub(" ", answer.lower().translate(_PUNCTUATION)).split()


def own_words(answer: str) -> list[str]:
    """As the official rules, but nothing that changes a meaning is dropped, and only an empty answer gives nothing."""
    # NFKC folds full-width forms, but would also make 10² into 102.
    folded = "".join(c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in answer)
    text = _DASH.sub("-", unicodedata.normalize("NFC", folded).lower())
    text = _UNSPACED.sub(r" \g<0> ", text)
    text = _BARE_POINT.sub("0", _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text))
    words = _MEANINGFUL_OR_MARK.sub(_unless_punctuation, text).split() or text.split()
    # A last "a" is no article, as in "vitamin A".
    return [word for word in words[:-1] if not _ARTICLE.fullmatch(word)] + words[-1:]


def _unless_punctuation(match: re.Match[str]) -> str:
    mark = match[0]
    return mark if match[1] or not (mark in string.punctuation or unicodedata.category(mark)[0] == "P") else ""


def is_unspaced(answer: str) -> bool:
    return 2 * len(_UNSPACED.findall(answer)) > len(answer)
