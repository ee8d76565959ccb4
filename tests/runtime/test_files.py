import pytest

from imrag.runtime.chunks import in_chunks
from imrag.runtime.files import atomic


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
