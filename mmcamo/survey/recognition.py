"""Tell which inputs the survey has already, and add the others."""

import hashlib
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from mmcamo.data.images.photos import plain_name
from mmcamo.support.console import track
from mmcamo.support.parallel import in_threads
from mmcamo.survey.identity import Identity, identify, unused_id
from mmcamo.survey.inputs import Input
from mmcamo.survey.store import SUMMARY, Source, Store

_TELLING_SIZE = 1024  # bytes; shorter beginnings of two photos may be alike


class Recogniser:
    """A photo is known by its content. Its place, size and time only spare reading it again.

    `legacy` finds a file among the sources of earlier releases, whose content the survey does not know.
    """

    def __init__(self, store: Store, legacy: Callable[[Identity], Source | None]) -> None:
        self.store, self.legacy = store, legacy
        self.ids = {source.id for source in store.sources}
        self.by_path: dict[str, list[Source]] = defaultdict(list)
        self.by_content: dict[str, list[Source]] = defaultdict(list)
        self.by_digest = {digest: source for source in reversed(store.sources) for digest in source.digests}
        for source in store.sources:
            self.by_content[source.content].append(source)
            for place in source.places:
                self.by_path[place.path].append(source)
        self.new: list[Source] = []

    def sources_of(self, inputs: Sequence[Input]) -> list[Source]:
        """One for each input; copies have the same."""
        sources = {each.path: source for each in inputs if (source := self._unchanged(each.path))}
        unknown = [each for each in inputs if each.path not in sources]
        for identity in track(in_threads(lambda each: identify(*each), unknown), "Reading", len(unknown)):
            source = self._same_photo(identity) or self._completed(identity) or self.legacy(identity)
            sources[identity.place.path] = self._seen(source or self._add(identity), identity)
        self._name_the_new()
        for source in {sources[each.path].number: sources[each.path] for each in unknown}.values():
            self.store.save(source)
        return [sources[each.path] for each in inputs]

    def _unchanged(self, path: str) -> Source | None:
        for source in self.by_path.get(path, ()):
            # One that is still to be predicted needs its content first.
            is_known = source.content or source.state == "done"
            if is_known and any(place.path == path and place.is_unchanged() for place in source.places):
                if source.path != path and not source.places[0].is_unchanged():  # the copy has outlived the original
                    source.places = [place for place in source.places if place.is_unchanged()]
                    self.store.save(source)
                return source
        return None

    def _same_photo(self, identity: Identity) -> Source | None:
        if source := self.by_digest.get(identity.place.digest):
            return source
        sources = self.by_content.get(identity.content, ())
        return next((source for source in sources if not _is_another_shot(source, identity)), None)

    def _completed(self, identity: Identity) -> Source | None:
        """The source that failed at this path, if that was this file while it was still being copied."""
        for source in self.by_path.get(identity.place.path, ()):
            place = source.places[0]
            record = self.store.record(source, SUMMARY if source.video else 0)
            is_whole = source.state in ("done", "dropped") and not (record and "error" in record.cells)
            if is_whole or source.legacy or place.path != identity.place.path:
                continue
            size = place.stamp[0] if place.digest else 0
            if size < _TELLING_SIZE and self.store.get("results.csv", source.id):
                continue  # a note must never move to the next card's photo
            if not size or (identity.place.digest and _digest_of_start(place.path, size) == place.digest):
                source.state, source.content = "waiting", ""
                return source
        return None

    def _add(self, identity: Identity) -> Source:
        id = unused_id(identity.content, identity.video, self.ids)
        self.new.append(self.store.new_source(id, "", identity.video, identity.place))
        return self.new[-1]

    def _seen(self, source: Source, identity: Identity) -> Source:
        """The tables go on showing the first place for as long as the file is there."""
        place = identity.place
        others = [each for each in source.places if each.path != place.path and each.is_unchanged()]
        source.places = [place, *others] if source.path == place.path else [*others, place]
        if not source.content:
            source.content, source.legacy = identity.content, {}
            self.by_content[source.content].append(source)
        if place.digest and place.digest not in source.digests:
            source.digests.append(place.digest)
            source.capture |= identity.capture  # tagging may have corrected the time, or added the position
            self.by_digest[place.digest] = source
        return source

    def _name_the_new(self) -> None:
        """Each gets a name for its outputs that no other file of the survey has, in any letter case."""
        if not self.new:
            return
        stems = {source.number: posixpath.splitext(source.file)[0] for source in self.new}
        uses = Counter(map(_folded, stems.values()))
        taken = {_folded(source.name) for source in self.store.sources}
        for source in sorted(self.new, key=lambda source: uses[_folded(stems[source.number])]):
            wanted = stems[source.number]
            if uses[_folded(wanted)] > 1 or re.search(r"\.page-\d+$", _folded(wanted)):
                wanted += f"_{PurePosixPath(source.file).suffix[1:]}"
            source.name, number = wanted, 1
            while _folded(source.name) in taken:
                number += 1
                source.name = f"{wanted}_{number}"
            taken.add(_folded(source.name))


def _is_another_shot(source: Source, identity: Identity) -> bool:
    """Two frames of a black night can have the very same pixels. They differ in name and time, and both are there."""
    times = {source.capture.get("taken"), identity.capture.get("taken")}
    names = {source.base_name, Path(identity.place.path).name}
    return len(times - {None}) == 2 and len(names) == 2 and source.places[0].is_unchanged()


def _digest_of_start(path: str, size: int) -> str:
    hashed = hashlib.sha256()
    with Path(path).open("rb") as file:
        while block := file.read(min(size - file.tell(), 1 << 20)):
            hashed.update(block)
    return hashed.hexdigest()[:32]


def _folded(name: str) -> str:
    return plain_name(name).casefold()
