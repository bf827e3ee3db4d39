"""Read boxes, for `mmcamo outline`: from COCO, YOLO, LabelMe or MegaDetector's JSON."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.discovery.coco_sets import locate_photos
from mmcamo.data.discovery.inventory import Inventory, take_inventory
from mmcamo.data.discovery.naming import names_below_root
from mmcamo.data.discovery.pairs import PhotoIndex, pair_folders
from mmcamo.data.discovery.places import starting_point, trees_for
from mmcamo.data.discovery.settings import settings_for
from mmcamo.data.discovery.splits import Folder, Places
from mmcamo.data.formats import labelme, yolo
from mmcamo.data.formats.coco import as_id, read_json
from mmcamo.data.formats.outlines import Extent, Size, as_number, extent_of
from mmcamo.data.images.photos import Header, plain_name, read_header
from mmcamo.data.options import DatasetOptions, ValueRange
from mmcamo.support.errors import UserError, counted, first_few

LEAST_CONFIDENCE = 0.2  # MegaDetector's own advice for its version 5
_REMEDY = "Mend the file, or export the boxes again."


class Box(NamedTuple):
    """In pixels of the photo as shown."""

    label: str
    x: float
    y: float
    width: float
    height: float


class BoxedPhoto(NamedTuple):
    image: Path
    name: str
    boxes: list[Box]  # none for a photo that is known to be blank
    value_range: ValueRange | None


class _Stated(NamedTuple):
    """A photo's boxes as a file gives them."""

    source: Path
    corners: list[tuple[str, Extent]]
    relative: bool = False  # as shares of the sides, and not in pixels
    size: Size | None = None


def read_boxes(data: Path, options: DatasetOptions) -> tuple[list[BoxedPhoto], list[str]]:
    """The photos that have boxes or are known to be blank, and notes. `data` is a folder or one JSON file."""
    root, options = starting_point(data, options)
    for setting in reversed(settings_for(root)):
        if setting.name is None and setting.file.parent.absolute() == root.absolute():
            options = options.over(setting.options)
    inventory = take_inventory(trees_for(root, options), non_camouflaged=True, boxes=True)
    for error in inventory.broken.values():
        raise error
    places = Places(folder.parts for folder in inventory.folders)
    notes: list[str] = []
    stated: dict[Path, tuple[Folder, _Stated]] = {}
    for folder, photo, boxes in (*_from_json_files(inventory, places, notes), *_from_label_folders(inventory)):
        if photo in stated:
            problem = f"both {stated[photo][1].source} and {boxes.source} have boxes for {photo}"
            raise UserError(problem, "Name the right one with --labels.")
        stated[photo] = folder, boxes
    if not any(boxes.corners for _, boxes in stated.values()):
        remedy = (
            "Give photos with a COCO file, YOLO or LabelMe labels, or MegaDetector's JSON; see --images and --labels."
        )
        raise UserError(f"found no boxes with their photos in {data}", remedy)

    pictures = [path for folder in inventory.folders if folder.holds == "pictures" for path in folder.paths]
    if left := [path for path in pictures if path not in stated]:
        notes.append(f"left out for having no labels: {counted(len(left), 'picture')}, such as {left[0]}")
    names = names_below_root([(folder, photo) for photo, (folder, _) in stated.items()], places)
    photos = [
        BoxedPhoto(photo, name, _upright_boxes(boxes, photo, options.drawn_on), options.range)
        for name, (photo, (_, boxes)) in zip(names, stated.items(), strict=True)
    ]
    return sorted(photos, key=lambda each: each.name), notes


def _from_json_files(inventory: Inventory, places: Places, notes: list[str]) -> Iterator[tuple[Folder, Path, _Stated]]:
    index = PhotoIndex([each for each in inventory.folders if each.holds == "pictures" and each.tree.photos])
    for path, parts in inventory.coco_files.items():
        content = read_json(path)
        try:
            is_detector = "annotations" not in content
            by_name = _from_megadetector(content, path, notes) if is_detector else _from_coco(content, path)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            fault = f"an entry without {error}" if isinstance(error, KeyError) else f"a faulty entry: {error}"
            raise UserError(f"{path} has {fault}", _REMEDY) from None
        by_name = {plain_name(name.replace("\\", "/")): boxes for name, boxes in by_name.items()}
        located = locate_photos(list(by_name), parts, index, places)
        if missing := [name for name in by_name if name not in located]:
            problem = f"{len(missing)} of {len(by_name)} images that {path} names are missing: {first_few(missing)}"
            raise UserError(problem, "Put them near the file, or name their folder with --images.", missing)
        yield from ((folder, photo, by_name[name]) for name, (folder, photo) in located.items())


def _corners(box: Any) -> Extent:
    x, y, width, height = (as_number(value, "a coordinate") for value in box)
    return x, y, x + width, y + height


def _from_coco(content: dict[str, Any], path: Path) -> dict[str, _Stated]:
    labels = {as_id(row["id"]): str(row["name"]) for row in content["categories"]}
    by_id, by_name = {}, {}
    for row in content["images"]:
        size = (int(row["height"]), int(row["width"])) if row.get("height") and row.get("width") else None
        by_id[as_id(row["id"])] = by_name[row["file_name"]] = _Stated(path, [], size=size)
    for row in content["annotations"]:
        label = labels[as_id(row["category_id"])]
        # Camera-trap files mark a blank photo with the class "empty" and no box.
        if "bbox" in row or label != "empty":
            by_id[as_id(row["image_id"])].corners.append((label, _corners(row["bbox"])))
    return by_name


def _from_megadetector(content: dict[str, Any], path: Path, notes: list[str]) -> dict[str, _Stated]:
    labels, by_name, failed, doubtful = content["detection_categories"], {}, 0, 0
    for row in content["images"]:
        if row.get("detections") is None:
            failed += 1
            continue
        sure = [each for each in row["detections"] if as_number(each["conf"], "a confidence") >= LEAST_CONFIDENCE]
        doubtful += len(row["detections"]) - len(sure)
        corners = [(str(labels[str(each["category"])]), _corners(each["bbox"])) for each in sure]
        by_name[row["file"]] = _Stated(path, corners, relative=True)
    if doubtful:
        notes.append(f"left out for a confidence below {LEAST_CONFIDENCE}: {counted(doubtful, 'box', 'boxes')}")
    if failed:
        notes.append(f"left out, since MegaDetector could not read them: {counted(failed, 'photo')}")
    return by_name


def _from_label_folders(inventory: Inventory) -> Iterator[tuple[Folder, Path, _Stated]]:
    problems: list[UserError] = []
    pairs = [pair for pair in pair_folders(inventory.folders, set(), problems) if pair.labels.holds != "pictures"]
    for problem in problems:
        raise problem
    for pair in pairs:
        is_yolo = pair.labels.holds == "YOLO"
        description = yolo.description_for(pair.labels.path, pair.labels.tree.path) if is_yolo else None
        for stem, paths in pair.matched.items():
            boxes = _from_yolo(paths[0], description) if is_yolo else _from_labelme(paths[0])
            yield pair.photos, pair.photos.files[stem][0], boxes


def _from_yolo(path: Path, description: yolo.Description | None) -> _Stated:
    corners = []
    for line, number, shares in yolo.read_rows(path):
        where = f"line {line} of {path}"
        if len(shares) in (4, 5) or (len(shares) > 4 and description and description.keypoints):
            x, y, width, height = shares[:4]
            extent = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        elif len(shares) >= 6 and len(shares) % 2 == 0:
            extent = extent_of([shares])
        else:
            raise UserError(f"{where} has {len(shares)} numbers after its class", _REMEDY)
        corners.append((yolo.class_name(number, description, where), extent))
    return _Stated(path, corners, relative=True)


def _from_labelme(path: Path) -> _Stated:
    outlines, _ = labelme.read_labelme(path)
    corners = [(each.category, each.shape.extent((0, 0))) for each in outlines.annotations if not each.void]
    return _Stated(path, corners, size=outlines.size)


def _upright_boxes(stated: _Stated, photo: Path, drawn_on: str | None) -> list[Box]:
    header = read_header(photo)
    if stated.size not in (None, header.shape, header.stored_shape):
        problem = f"{stated.source} gives {photo} another size than its {header.shape[1]}×{header.shape[0]}"
        raise UserError(problem, "Use the photo that was labelled.")
    if drawn_on is None and stated.size == header.stored_shape != header.shape and stated.corners:
        problem = f"{stated.source} states the unrotated size of {photo}, so its boxes may be turned or not"
        raise UserError(problem, "Say which it is with `--drawn-on stored` or `--drawn-on shown`.")
    frame = header if drawn_on == "stored" else Header(header.shape, 1)
    height, width = frame.stored_shape
    boxes = []
    for label, (left, top, right, bottom) in stated.corners:
        if not stated.relative:
            left, top, right, bottom = left / width, top / height, right / width, bottom / height
        if not (
            -0.2 <= left < min(right, 1)
            and -0.2 <= top < min(bottom, 1)
            and 0 < min(right, bottom) <= max(right, bottom) <= 1.2
        ):
            raise UserError(f"a box of {photo} in {stated.source} is empty or lies far outside the photo", _REMEDY)
        left, top, right, bottom = _turned(
            (max(left, 0), max(top, 0), min(right, 1), min(bottom, 1)), frame.orientation
        )
        rows, columns = frame.shape
        boxes.append(Box(label, left * columns, top * rows, (right - left) * columns, (bottom - top) * rows))
    return boxes


def _turned(shares: Extent, orientation: int) -> Extent:
    """As `images.turn` does to pixels."""
    left, top, right, bottom = shares
    if orientation in (5, 6, 7, 8):
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom
