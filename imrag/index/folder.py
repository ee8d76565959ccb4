"""An index: a corpus's passages, with a part beside them for each way of searching it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from imrag.data.passage_files import Record
from imrag.errors import SearchIndexError
from imrag.index import arrays, manifest, passages
from imrag.index.manifest import Build, Settings
from imrag.index.titles import Titles
from imrag.runtime.files import digest, is_clutter
from imrag.types import Passage

SHARD_SIZE = 100_000


class Index:
    """One that the user named is only read. One in the cache, or under `imrag index`, gains parts as needed."""

    def __init__(self, folder: Path, *, writable: bool = False) -> None:
        self.name = folder
        if catalogue := manifest.catalogue(folder):
            folder = folder / manifest.EDITIONS / catalogue["edition"]
        self.files: list[str] = list(catalogue["files"]) if catalogue else []
        """An index of documents has these, by their paths in the indexed folder."""
        self.encoding: str | None = catalogue.get("encoding") if catalogue else None
        found = manifest.verify(folder)
        if "source" not in found["settings"]:
            raise SearchIndexError(f"{folder} is one part of an index; name the folder above it")
        self.folder = folder
        self.hash: str = found["facts"]["hash"]
        self.has_sentences: bool = found["facts"]["has_sentences"]
        self.passages = passages.StoredPassages(folder / "data", found["facts"]["shards"])
        self.titles = Titles(self.passages, arrays.load(folder / "data" / "titles.npy"))
        self.writable = writable
        self.earlier: Path | None = None
        """While documents are updated, the edition that this one replaces."""
        self.pictures: dict[Passage, Path] = {}
        self.picture_encoder: str | None = None
        if catalogue and "pictures" in catalogue:
            self.hold_pictures(self.name, **catalogue["pictures"])

    def hold_pictures(self, folder: Path, encoder: str, stored: list[str]) -> None:
        """The last passages stand for the pictures."""
        last = self.passages[len(self.passages) - len(stored) :]
        self.pictures = {passage: folder / manifest.PICTURES / name for passage, name in zip(last, stored, strict=True)}
        self.picture_encoder = encoder

    @classmethod
    def build(
        cls,
        folder: Path,
        records: Callable[[], Iterable[Record]],
        *,
        source: str,
        fingerprint: str,
        shard_size: int = SHARD_SIZE,
    ) -> "Index":
        """`fingerprint` stands for the source's content; `records` is called only if there is work to do."""
        # A folder that is named after its content is ours, and can be built again whatever has happened to it.
        if folder.name != fingerprint:
            if folder.is_file() or (holds_anything(folder) and manifest.settings_of(folder) is None):
                raise SearchIndexError(f"{folder} is neither an index nor an empty folder; choose another out")
            if (folder / manifest.MANIFEST).exists():
                check_source(folder, source=source, fingerprint=fingerprint)

        def build_and_open() -> "Index":
            manifest.ensure(
                folder,
                {"source": fingerprint},
                lambda data, work: passages.write(records(), data, work, source=source, shard_size=shard_size),
            )
            # Another process may have finished the folder while this one waited.
            check_source(folder, source=source, fingerprint=fingerprint)
            return cls(folder, writable=True)

        return manifest.mending(folder, build_and_open)

    def part(self, kind: str, settings: Settings, build: Build) -> Path:
        """Returns the checked files of the part that has these settings."""
        settings = {"corpus": self.hash, **settings}
        folder = self.folder / f"{kind}-{digest(settings)}"
        if not self.writable and not folder.is_dir():
            raise SearchIndexError(
                f"the index {self.name} {self._lacks(kind, settings)}. "
                f"Change the Retriever's keys, or add a part for them: imrag index {self.name} retriever=..."
            )

        def build_and_open() -> Path:
            if self.writable:
                manifest.ensure(folder, settings, build)
            manifest.check_settings(folder, settings)
            manifest.verify(folder)
            return folder / "data"

        return manifest.mending(folder, build_and_open) if self.writable else build_and_open()

    def has(self, kind: str, settings: Settings) -> bool:
        return (self.folder / f"{kind}-{digest({'corpus': self.hash, **settings})}").is_dir()

    def earlier_part(self, kind: str, settings: Settings) -> "tuple[Index, Path] | None":
        """Returns the replaced edition and its matching part, if both are sound, so that their work can be reused."""
        with suppress(SearchIndexError):
            if self.earlier is not None and self.earlier != self.folder:
                index = Index(self.earlier)
                return index, index.part(kind, settings, lambda *_: {})
        return None

    def _lacks(self, kind: str, wanted: Settings) -> str:
        others = [found for path in sorted(self.folder.glob(f"{kind}-*")) if (found := manifest.settings_of(path))]
        if not others:
            return f"has no {kind} part"
        return f"has another {kind} part: {min((manifest.differences(found, wanted) for found in others), key=len)}"


def holds_anything(folder: Path) -> bool:
    """Ignores hidden files, which are all that a build killed at its start leaves."""
    return any(not is_clutter(path.name) for path in folder.glob("*"))


def check_source(folder: Path, *, source: str, fingerprint: str) -> None:
    found = manifest.settings_of(folder)
    if found is not None and found.get("source") != fingerprint:
        raise SearchIndexError(
            f"the index {folder} was built from other content ({found.get('source')}) than {source} holds "
            f"({fingerprint}); use another folder, or delete it and build it again"
        )
