"""Make sets of the folders that have a label file for each photo: mask pictures, LabelMe and YOLO."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mmcamo.data.discovery import words
from mmcamo.data.discovery.file_names import doubled_names, label_spellings, photo_spellings
from mmcamo.data.discovery.inventory import OUTPUTS, Folder, Inventory, Parts
from mmcamo.data.discovery.naming import Draft, photo_names, split_evidence
from mmcamo.data.discovery.pairs import BESIDE, SAME_PATH, Pair, Pairing, kind_of
from mmcamo.data.discovery.splits import FolderNames, Place
from mmcamo.data.formats import labelme, yolo
from mmcamo.data.formats.outlines import Outlines
from mmcamo.data.listing import common_start, shared_start
from mmcamo.data.sets import ImageSet, Kind, Sample, benchmark_named, summed_up
from mmcamo.support.errors import UserError, counted

_Entry = tuple[Place, Path | None, Path | None]  # a photo's place, the photo and its label


def with_labelme_photos(folders: Sequence[Folder]) -> list[Folder]:
    """A LabelMe file whose own name fits no photo goes by the photo that it names, or else by the one that it holds."""
    labelme_folders = [folder for folder in folders if folder.holds == "LabelMe"]
    stems = {stem for each in folders if labelme_folders and each.holds == "pictures" for stem in each.files}
    spellings = {spelling for stem in stems for spelling in photo_spellings(stem)}
    result = [folder for folder in folders if folder.holds != "LabelMe"]
    for folder in labelme_folders:
        files, holders = defaultdict[str, list[Path]](list), {}
        for stem, paths in folder.files.items():
            stated, holds_photo = stem, False
            if spellings.isdisjoint(label_spellings(stem)):
                with suppress(UserError):  # reported when the file is read
                    stated, holds_photo = labelme.photo_of(paths[0])
            files[stated if stated in stems else stem] += paths
            if holds_photo and stated not in stems:
                holders[stem] = paths
        result.append(replace(folder, files=dict(files)))
        if holders:
            result.append(replace(folder, tree=folder.tree._replace(photos=True), holds="pictures", files=holders))
    return result


def _folder_names(pairing: Pairing) -> FolderNames:
    paired = [folder.parts for pair in pairing.pairs for folder in (pair.photos, pair.labels)]
    return FolderNames((folder.parts for folder in pairing.folders), paired)


def paired_sets(pairing: Pairing, inventory: Inventory, root: Path, boxes: bool) -> list[Draft]:
    drafts, names = [], _folder_names(pairing)
    for kind in dict.fromkeys(pair.kind for pair in pairing.pairs):
        maker = _SetMaker(kind, pairing, names, inventory, boxes)
        groups = defaultdict(list)
        for pair in maker.pairs:
            photos = maker.places[pair.photos].parts
            dividing = tuple(part for part in photos if words.splits_in(part) or words.is_benchmark(part))
            groups[maker.places[pair.labels].parts, dividing].append(pair)
        drafts += [maker.draft(group, root.name) for group in groups.values()]
    return drafts


class _SetMaker:
    """Makes the sets of one kind. They may share a folder, as CAMO's splits share their masks."""

    def __init__(self, kind: Kind, pairing: Pairing, names: FolderNames, inventory: Inventory, boxes: bool) -> None:
        self.kind, self.names, self.boxes = kind, names, boxes
        self.pairs = [pair for pair in pairing.pairs if pair.kind == kind]
        labels = [folder for folder in pairing.labels if folder.holds == self.pairs[0].labels.holds]
        self.tops = {folder: folder.role.depth for folder in (*pairing.photos, *labels)}
        for pair in self.pairs:
            self.tops.update(_tops(pair, names))
        self.places = {folder: names.place(folder.parts, top) for folder, top in self.tops.items()}

        paired = {path for pair in pairing.pairs for paths in pair.matched.values() for path in paths}
        paired.update(path for pair in self.pairs for stem in pair.matched for path in pair.photos.files[stem])
        self.unlabelled: dict[Parts, list[tuple[Folder, Path]]] = defaultdict(list)
        for folder in pairing.photos:
            self.unlabelled[self.places[folder].parts] += [
                (folder, path) for path in folder.paths if path not in paired
            ]
        self.spare: dict[Parts, list[Path]] = defaultdict(list)
        for folder in labels:
            spare = [path for path in folder.paths if path not in paired]
            self.spare[self.places[folder].parts] += [path for path in spare if kind != "YOLO" or _is_yolo(path)]

        # Ultralytics takes a missing file for a negative. A tool that writes empty files leaves none out, though.
        texts = [path for folder in labels for path in folder.paths] if kind == "YOLO" else []
        self.missing_is_negative = bool(texts) and not boxes and all(yolo.first_row(path) is not None for path in texts)
        self.predicted = {path for path, reason in inventory.reasons.items() if reason == OUTPUTS}

    def draft(self, group: list[Pair], root_name: str) -> Draft:
        photos, labels = self.places[group[0].photos], self.places[group[0].labels]
        source = Path(*common_start([pair.labels.path.parts for pair in group]))
        files = [(pair, pair.photos.files[stem], paths) for pair in group for stem, paths in pair.matched.items()]
        entries: list[_Entry] = [(self.places[pair.photos], photo[0], label[0]) for pair, photo, label in files]
        problems, notes = doubled_names(paths for _, *both in files for paths in both), []

        tops = dict.fromkeys(self.places[pair.photos].parts for pair in group)
        unlabelled = [each for top in tops for each in self.unlabelled[top]]
        parts = common_start([self._naming_parts(pair) for pair in group])
        bare = [path for _, path in unlabelled]
        if problem := _missing_labels(len(entries), bare, self.spare[labels.parts], source, (root_name, *parts)):
            problems.append(problem)
        elif unlabelled and self.missing_is_negative:
            homes = {pair.photos: pair.labels.path for pair in group}
            negatives = [
                (self.places[folder], path, None)
                for folder, path in unlabelled
                if homes.get(folder, source) / f"{path.stem}.txt" not in self.predicted
            ]
            entries += negatives
            for top in tops:  # so that no second set takes them too
                self.unlabelled[top] = []
            if negatives:
                notes.append(f"{counted(len(negatives), 'photo')} with no file in {source}: taken as empty, as in YOLO")
        elif unlabelled and self.kind == "YOLO" and not self.boxes:
            notes.append(
                f"{counted(len(bare), 'photo')} with no file in {source}: left out, since empty photos have empty "
                "files here, so these files were probably lost"
            )

        split_names = photos.parts if words.split_of(*photos.parts) else labels.parts
        rules = dict.fromkeys(pair.rule.evidence for pair in group)
        evidence = (f"{self.kind}, paired with the photos by name: {'; '.join(rules)}", *split_evidence(*split_names))
        images = ImageSet(
            "", words.split_of(*split_names), self.kind, source, (), {}, evidence, tuple(problems), tuple(notes)
        )
        images = _with_samples(images, entries, group[0].labels, self.boxes)
        trainval = images.split is None and words.is_trainval(*photos.parts)
        return Draft(images, parts, doubt=self.names.doubt_in(photos.parts), trainval=trainval)

    def _naming_parts(self, pair: Pair) -> Parts:
        """The folders that name a set. `raw` beside `drawn` says nothing about it."""
        parts, top = self.places[pair.photos].parts, self.tops[pair.photos]
        if (
            not top
            or pair.rule in (BESIDE, SAME_PATH)
            or words.splits_in(parts[top - 1])
            or benchmark_named(parts[top - 1])
        ):
            return parts
        return parts[: top - 1] + parts[top:]


def _tops(pair: Pair, names: FolderNames) -> dict[Folder, int]:
    """How many parts of each path lead to the set's folder. The names with which both paths end are subfolders."""
    photos, labels = pair.photos, pair.labels
    if pair.rule is not BESIDE:
        shared = shared_start(photos.parts[::-1], labels.parts[::-1])
        above_both = shared_start(photos.parts, labels.parts)  # as photos/ is above photos/raw and photos/drawn
        return {
            each: len(each.parts) - shared if shared or each.role.depth <= above_both else each.role.depth
            for each in (photos, labels)
        }
    # Masks beside their photos make a set of each folder. The files of a labelling tool make one of each split.
    top = photos.role.depth
    if labels.holds != "pictures" and not photos.role.name:
        splits = [
            at for at, part in enumerate(photos.parts) if words.splits_in(part) and names.divides(photos.parts, at)
        ]
        top = max(splits, default=-1) + 1
    return {photos: top, labels: top}


def _is_yolo(path: Path) -> bool:
    """Not a README.txt among the labels."""
    return yolo.first_row(path) != []


def _missing_labels(
    labelled: int, unlabelled: list[Path], spare: list[Path], source: Path, names: Parts
) -> UserError | None:
    """Photos without labels are ordinary, but not in a benchmark or beside labels without photos."""
    if not unlabelled:
        return None
    lack = (
        f"{len(unlabelled)} of {labelled + len(unlabelled)} images have no mask or label in {source}, "
        f"the first being {unlabelled[0]}"
    )
    items = [str(path) for path in (*unlabelled, *spare)]
    if spare:
        problem = f"{lack}, while {counted(len(spare), 'file')} there fit no image, the first being {spare[0]}"
        return UserError(problem, "Give each label its photo's name, or remove the labels that have no photo.", items)
    if any(map(words.is_benchmark, names)) or Sample(unlabelled[0].stem, None, "masks").benchmark:
        return UserError(lack, "This is a known benchmark: add the masks, or remove the images.", items)
    return None


def sets_without_photos(pairing: Pairing, in_coco: Collection[Path]) -> list[Draft]:
    """Scoring needs no photos, so a folder of masks or of LabelMe files is a set by itself."""
    pairs, names = pairing.pairs, _folder_names(pairing)
    folders = [folder for folder in pairing.folders if folder.path not in in_coco]
    in_use = {
        names.place(folder.parts, top).parts
        for pair in pairs
        for folder, paired_top in _tops(pair, names).items()
        for top in (paired_top, folder.role.depth)
    }
    groups, with_files = defaultdict(list), {folder.parts for folder in folders}
    for folder in folders:
        is_only_folder = folder.role.name is None and not pairs and not folder.tree.prefix
        is_masks = folder.holds == "pictures" and (folder.role.name in words.MASK_ROLES or is_only_folder)
        # Below a folder that has masks itself, the folders are sites and not sets.
        top = next(depth for depth in range(len(folder.parts) + 1) if folder.parts[:depth] in with_files)
        place = names.place(folder.parts, folder.role.depth if folder.role.name else top)
        if folder.tree.labels and (is_masks or folder.holds == "LabelMe") and place.parts not in in_use:
            groups[place.parts, kind_of(folder)].append((place, folder))
    drafts = []
    for (parts, kind), group in groups.items():
        source = Path(*common_start([folder.path.parts for _, folder in group]))
        problems = tuple(doubled_names(paths for _, folder in group for paths in folder.files.values()))
        evidence = (f"{kind} without photos", *split_evidence(*parts))
        images = ImageSet("", words.split_of(*parts), kind, source, (), {}, evidence, problems)
        entries = [(place, None, paths[0]) for place, folder in group for paths in folder.files.values()]
        drafts.append(
            Draft(_with_samples(images, entries, group[0][1], False), parts, trainval=words.is_trainval(*parts))
        )
    return drafts


def _with_samples(images: ImageSet, entries: Sequence[_Entry], labels: Folder, boxes: bool) -> ImageSet:
    names = photo_names([(place, photo or label or Path()) for place, photo, label in entries])
    named = sorted(zip(names, entries, strict=True), key=lambda each: each[0])
    if labels.holds == "pictures":
        samples = [Sample(name, photo, images.kind, label) for name, (_, photo, label) in named]
        return replace(images, samples=tuple(samples), categories={"object": 1})

    description = yolo.description_for(labels.path, labels.tree.path) if images.kind == "YOLO" else None
    samples, errors = [], []
    for name, (_, photo, label) in named:
        try:
            if label is None:
                outlines = Outlines(name, None)
            else:
                is_yolo = images.kind == "YOLO"
                outlines = yolo.read_yolo(label, description, boxes) if is_yolo else labelme.read_labelme(label)
            samples.append(Sample(name, photo, images.kind, outlines=outlines, label_file=label))
        except UserError as error:
            errors.append(error)

    in_use = sorted({each.category for sample in samples for each in sample.annotations if not each.void})
    categories: dict[str, int | str]
    if description and description.names:
        categories = {name: number for number, name in description.names.items()}
    elif images.kind == "YOLO":
        categories = {name: int(name) for name in sorted(in_use, key=int)}
    else:
        categories = {name: number for number, name in enumerate(in_use, 1)}
    return replace(
        images,
        samples=tuple(samples),
        categories=categories,
        problems=(*images.problems, summed_up(errors)) if errors else images.problems,
        described_by=(description.path,) if description else (),
    )
