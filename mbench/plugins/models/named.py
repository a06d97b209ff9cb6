"""The built-in transformers models, which go by the name of their folder or repository."""

from pathlib import Path

from pydantic import Field

from mbench.core.errors import MbenchError
from mbench.huggingface import locate
from mbench.huggingface.stored import HuggingFaceModel
from mbench.store.digests import digest


class _Unedited(HuggingFaceModel):
    def cache_key(self) -> str:
        # Without the name, so that a copy under another shares the cache.
        return digest(self.fingerprint(), self._chat_template)


class FolderModel(_Unedited):
    def canonical_name(self) -> str:
        return str(Path(self.source).resolve())


class HubModel(_Unedited):
    class Options(HuggingFaceModel.Options):
        revision: str | None = Field(None, description="A branch, tag or commit, as in ID@REVISION")

    def __init__(self, repo: str, revision: str | None = None, *, settled: str = "") -> None:
        """A `settled` name is that of a repository which no longer changes."""
        super().__init__(repo, revision)
        self._repo, self._settled = repo, settled

    def revision(self) -> str | None:
        named, option = self._revision, self.options.revision
        if named and option not in {None, named}:
            raise MbenchError(f"{self.name} has its revision in its name. Leave that option out.")
        return named or option

    def canonical_name(self) -> str:
        name = self._settled or self._repo
        return f"{name}@{self._revision}" if self._revision else name

    def exists(self) -> bool:
        is_known = self._settled and not self._revision
        return bool(is_known) or locate.is_on_hub(self._repo, self._revision)

    def _look_ahead(self) -> locate.Preview:
        return locate.preview_hub(self._repo, self.revision(), settled=bool(self._settled))
