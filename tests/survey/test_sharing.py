"""One survey, made by two processes of the real torchrun."""

import shutil

import numpy as np
from helpers import SMALL, mmcamo, photo, run, save
from survey_helpers import clip, rows

TORCHRUN = ["torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2]
# The command, with a note of each photo that a process reads.
WATCHED = """
import os, sys
from mmcamo import Predictor
from mmcamo.cli import main
load = Predictor.load
Predictor.load = lambda *arguments: print(file=open("read-by-" + os.environ["RANK"], "a")) or load(*arguments)
sys.exit(main())
"""


def pictures(out):
    return {path.relative_to(out): path.read_bytes() for path in out.glob("*/**/[!.]*.*")}


def test_two_processes_make_the_survey_that_one_makes(tmp_path):
    for seed in range(9):
        pixels = photo(seed, (64, 64)).copy()
        pixels[10 : 10 + 4 * seed, 20:50] = (250, 240, 30)
        save(tmp_path / f"card-{seed % 2}" / f"{seed}.png", pixels)
    (tmp_path / "card-0/damaged.jpg").write_bytes(b"\xff\xd8 no photo")
    (tmp_path / "card-1/damaged.mp4").write_bytes(np.arange(999).tobytes())
    for width in (16, 32):
        clip(str(tmp_path / f"card-1/{width}.mp4"), [0, width, width])
    (tmp_path / "watched.py").write_text(WATCHED)
    predict = ["predict", SMALL, tmp_path / "card-0", tmp_path / "card-1", "--device", "cpu", "--out"]

    assert mmcamo(*predict, tmp_path / "one") == 1
    done = run(*TORCHRUN, "watched.py", *predict, "two", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert "2 processes" in done.stdout
    assert all(name in done.stderr for name in ("damaged.jpg", "damaged.mp4"))
    assert rows(tmp_path / "two") == rows(tmp_path / "one")
    assert pictures(tmp_path / "two") == pictures(tmp_path / "one")
    reads = [len((tmp_path / f"read-by-{rank}").read_text()) for rank in (0, 1)]
    assert min(reads) >= 5
    assert sum(reads) == 9 + 1 + 2 * 3

    # What was handed in is the survey's own, so one process goes on with it, and draws a lost picture again.
    shutil.rmtree(tmp_path / "two/overlays")
    mmcamo(*predict, tmp_path / "two")
    assert pictures(tmp_path / "two") == pictures(tmp_path / "one")


def test_a_mistake_is_reported_once_and_ends_all_processes(tmp_path):
    done = run(*TORCHRUN, "-m", "mmcamo", "predict", SMALL, "nowhere", "--out", "out", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert done.stderr.count("there is no file or folder nowhere") == 1
