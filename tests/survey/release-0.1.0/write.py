"""Writes the other files here. Run it in this folder, with release 0.1.0 (commit ad49a3e) as `mmcamo`."""

import shutil
from pathlib import Path

import cv2

import mmcamo
from mmcamo.cli import main

assert mmcamo.__version__ == "0.1.0" and not Path(mmcamo.__file__).with_name("outputs.py").exists()

release = Path("../../fixtures/release-0.1.0")
for folder, numbers in (("earlier", [3]), ("card", [0, 1])):
    Path(folder).mkdir()
    for number in numbers:
        shutil.copy(release / f"data/train/images/{number}.png", folder)
Path("card/broken.jpg").write_text("not a photo")
clip = cv2.VideoWriter("card/clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
for number in range(2):
    clip.write(cv2.imread(f"card/{number}.png"))
clip.release()

for model in ("dpsnet", "dcnet"):
    for folder in ("earlier", "card"):  # the second run drops the first one's rows
        main(["predict", str(release / model / "model.pth"), folder, "--out", model, "--precision", "float32"])
    for path in (Path(model, ".sources.json"), Path(model, "results.csv")):
        path.write_bytes(path.read_bytes().replace(bytes(Path.cwd()), b"/HERE"))
