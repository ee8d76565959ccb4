import pytest

from imrag.runtime.chunks import in_chunks
from imrag.runtime.files import atomic
from imrag.runtime.memo import cached


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), atomic(path) as temporary:
        temporary.write_text("half")
        raise ZeroDivisionError
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_a_failed_pass_resumes_without_redoing_or_dropping_a_chunk(tmp_path):
    seen = []

    def work(chunk):
        seen.append(chunk)
        if len(seen) == 2:
            raise ConnectionError
        return chunk

    with pytest.raises(ConnectionError):
        list(in_chunks([1, 2, 3, 4, 5], work, size=2, folder=tmp_path, label="test"))
    assert list(in_chunks([1, 2, 3, 4, 5], work, size=2, folder=tmp_path, label="test")) == [1, 2, 3, 4, 5]
    assert seen == [[1, 2], [3, 4], [3, 4], [5]]


def test_a_damaged_chunk_is_worked_on_again(tmp_path):
    (tmp_path / "0.json").write_text("[1,")
    assert list(in_chunks([1, 2, 3], list, size=2, folder=tmp_path, label="test")) == [1, 2, 3]


def test_a_changed_digit_in_a_cached_result_is_computed_again(tmp_path):
    path = tmp_path / "scores.sqlite"
    cached(path, ["a"], lambda _: [0.123456])
    path.write_bytes(path.read_bytes().replace(b"0.123456", b"0.923456"))
    assert cached(path, ["a"], lambda _: [0.123456]) == cached(path, ["a"], None) == [0.123456]
