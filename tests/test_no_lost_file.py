"""No command changes an input, a stranger's file or an edited output, whatever is named as its output."""

import os
import random
import shutil
from pathlib import Path

import pytest
from helpers import REPOSITORY, coco, mmcamo, photo, save, write

RELEASE = REPOSITORY / "tests/fixtures/release-0.1.0"
OUT = "<out>"
TEST = ["test", "dpsnet.py", "model.pth", "--data", "data", "--device", "cpu"]
TRAIN = ["train", "dpsnet.py", "--data", "data", "--steps", 1, "--size", 64, "--batch-size", 2, "--no-pretrained"]
EVALUATE = ["evaluate", "maps", "data/test", "--jobs", 1]

# Each command, and the ending of the file that it writes, or None for a folder.
COMMANDS = {
    "check --json": (["check", "data", "--json", OUT], ".json"),
    "check --sheet": (["check", "data", "--sheet", OUT], ".png"),
    **{f"evaluate --{form}": ([*EVALUATE, f"--{form}", OUT], ".csv") for form in ("csv", "markdown", "latex")},
    "evaluate --json": ([*EVALUATE, "--json", OUT], ".json"),
    "evaluate --curves": ([*EVALUATE, "--curves", OUT], ".png"),
    "evaluate --report": ([*EVALUATE, "--report", OUT], None),
    "figure": (["figure", "maps", "data/test", "--out", OUT], ".png"),
    "predict": (["predict", "model.pth", "data/test/images", "--polygons", "yolo", "--out", OUT], None),
    "outline": (["outline", "model.pth", "boxes", "--out", OUT], None),
    "explain": (["explain", "model.pth", "data/test/images/0.png", "--out", OUT], None),
    "export": (["export", "model.pth", OUT], ".onnx"),
    "test --out": ([*TEST, "--work-dir", "work", "--out", OUT], None),
    "test --show-dir": ([*TEST, "--work-dir", "work", "--show-dir", OUT], None),
    "test --report": ([*TEST, "--work-dir", "work", "--report", OUT], None),
    "test --work-dir": ([*TEST, "--work-dir", OUT], None),
    "train": ([*TRAIN, "--device", "cpu", "--work-dir", OUT], None),
}


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    """A user's folder, and what each file in it holds."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASE / "data", "data")
    shutil.copytree("data/test/masks", "maps")
    shutil.copy(RELEASE / "dpsnet/model.pth", ".")
    shutil.copy(RELEASE / "dpsnet.py", ".")
    shutil.copytree("data/test/images", "boxes/images")
    boxes = coco(["0.png"])
    boxes["annotations"][0].update(segmentation=[], bbox=[2, 2, 50, 42])
    write(Path("boxes/annotations.json"), boxes)
    save(Path("notes/figure.png"), photo())
    for name in ("field.csv", "settings.json", "other.onnx"):
        write(Path("notes", name), {"mine": name})
    return {path: path.read_bytes() for path in files_in(Path())}


def files_in(folder):
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts)


def another_name_for(path, chance):
    alias = Path(f"alias-{chance.getrandbits(32)}{path.suffix}")
    way = chance.choice(["itself", "absolute", "round about", "link", "linked folder", "hard link"])
    if way == "absolute":
        return path.absolute()
    if way == "round about":
        return Path("data", "..", path)
    if way == "link":
        alias.symlink_to(path)
    elif way == "linked folder":
        alias.symlink_to(path.parent)
        return alias / path.name
    elif way == "hard link" and path.is_file():
        os.link(path, alias)
    else:
        return path
    return alias


@pytest.mark.parametrize("name", COMMANDS)
def test_no_command_changes_a_file_that_is_not_its_own(name, theirs):
    command, suffix = COMMANDS[name]
    if suffix == ".onnx":
        pytest.importorskip("onnxruntime")
    chance = random.Random(name)

    def run(out):
        status = mmcamo(*(out if each == OUT else each for each in command))
        assert [path for path, content in theirs.items() if not path.exists() or path.read_bytes() != content] == [], (
            out
        )
        return status

    def make_theirs(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        theirs[path] = (path.read_bytes() if path.exists() else b"") + b"mine"
        path.write_bytes(theirs[path])

    if suffix:
        alike = [path for path in theirs if path.suffix == suffix]
        for victim in [*chance.sample(alike, min(len(alike), 3)), chance.choice([*theirs])]:
            assert run(another_name_for(victim, chance)) == 1
        ours = Path(f"ours{suffix}")
        assert run(ours) == 0 and ours.exists()
        make_theirs(ours)
        assert run(ours) == 1
        return

    assert run("ours") == 0
    # Logs go to a folder that is named after the second in which the run began.
    written = [path.relative_to("ours") for path in files_in(Path("ours")) if not path.parts[1][:8].isdigit()]
    for index, relative in enumerate(written if len(written) <= 4 else chance.sample(written, 2)):
        make_theirs(Path(f"folder-{index}", relative))
        run(another_name_for(Path(f"folder-{index}"), chance))
    for relative in written:
        if relative.name != "results.csv":  # whose edits are merged, as tests/survey shows
            make_theirs("ours" / relative)
    run("ours")
    run(another_name_for(Path(chance.choice(["data/test", "data/test/masks", "boxes", "maps"])), chance))
