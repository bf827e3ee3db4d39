"""Writes the other files here. Run it in this folder, with release 0.2.0 (commit aa7f315) as `mmcamo`."""

import csv
import json
import os
import shutil
from pathlib import Path

import cv2
from PIL import ExifTags, Image

import mmcamo
from mmcamo.cli import main

assert mmcamo.__version__ == "0.2.0"

here = Path.cwd()
release = (here / "../../fixtures/release-0.1.0").resolve()
work = Path("/tmp/season")  # the survey remembers where its photos lay
work.mkdir()
os.chdir(work)


def add_photo(number, name, minute):
    tags = Image.Exif()
    tags[ExifTags.IFD.Exif] = {36867: f"2026:05:01 06:{minute:02}:00"}
    tags[ExifTags.IFD.GPSInfo] = {1: "S", 2: (3.0, 4.0, 5.0), 3: "E", 4: (37.0, 21.0, 9.0)}
    Image.open(release / f"data/train/images/{number}.png").save(f"card/{name}", exif=tags, quality=95)


def predict(*options):
    main(["predict", str(release / "dpsnet/model.pth"), "card", "--out", "survey", "--precision", "float32", *options])


def write(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


Path("card").mkdir()
add_photo(0, "0001.jpg", 0)
add_photo(1, "0002.jpg", 1)
Path("card/broken.jpg").write_text("not a photo")
clip = cv2.VideoWriter("card/clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
for name in ("0001", "0002"):
    clip.write(cv2.imread(f"card/{name}.jpg"))
clip.release()
predict()
Path("card").rename("first-card")
Path("card").mkdir()
add_photo(2, "0001.jpg", 30)
predict()

with Path("survey/results.csv").open(encoding="utf-8", newline="") as file:
    table = [{**row, "site": f"Río {number}", "id": f"cam-{number}"} for number, row in enumerate(csv.DictReader(file))]
table[1]["objects"] = "3"
write("survey/results.csv", [*table, {**table[0], "classes": "fox 1"}, {"site": "checked by Kim"}])

images = json.loads(Path("survey/results.json").read_text())["images"]
marks = [
    {"file": each["file_name"], "output": each["output"], "mark": mark, "path": each["path"], "sha256": each["sha256"]}
    | {"copy": f"{work}/survey/review/photos/{each['output']}.jpg"}
    for each, mark in zip(images, ("yes", "fix", "no"), strict=True)
]
write("marks.csv", marks)
predict("--polygons", "labelme", "--marks", "marks.csv")

Path("survey/.mmcamo-lock").unlink(missing_ok=True)
shutil.copytree(work, here, dirs_exist_ok=True)
shutil.rmtree(work)
