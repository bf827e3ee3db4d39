"""The commands of docs/paper.md, as written there but at a token size."""

import re
import shlex
import shutil
import statistics

from helpers import REPOSITORY, mmcamo, read, run

from mmcamo.data.sets import BENCHMARK_SIZES
from mmcamo.model.file import read_model

PAGE = (REPOSITORY / "docs/paper.md").read_text(encoding="utf-8")
TOKEN = ["--steps", 1, "--size", 64, "--batch-size", 2, "--no-pretrained", "--device", "cpu", "--cfg-options"]
TOKEN += ["model.backbone.model_name=test_resnet", "model.decode_head.in_channels=[32,48,192,96]"]
TOKEN += ["model.decode_head.channels=32"]
for loader in ("train", "val", "test"):
    TOKEN += [f"{loader}_dataloader.num_workers=0", f"{loader}_dataloader.dataset.serialize_data=False"]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_from_a_head_to_the_papers_table(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(BENCHMARK_SIZES, "CAMO", {"train": 32, "test": 5})
    shutil.copytree(scenes / "train", "data/train")
    shutil.copytree(scenes / "test/generated", "data/test/CAMO")
    for text in blocks("python"):
        (tmp_path / text.split()[1]).write_text(text)
    (tmp_path / "others.csv").write_text(*blocks("csv"))
    for text in blocks("sh"):
        _, command, *arguments = shlex.split(text.replace("\\\n", ""))
        assert mmcamo(command, *arguments, *(TOKEN if command in ("train", "reproduce") else ["--jobs", 1])) == 0

    assert (tmp_path / "trial/curves.png").exists()
    swapped = read_model(tmp_path / "gate/model.pth").build().decode_head
    assert [type(block).__name__ for block in swapped.transformers] == ["ChannelGate"] * 4
    assert mmcamo("explain", "gate/model.pth", "data/test/CAMO/images/scene-000.png", "--out", "explained") == 0
    rows = {line.split(" | ")[0]: line for line in (tmp_path / "table.md").read_text(encoding="utf-8").splitlines()}
    for method in ("SumNet", "dpsnet_r18"):
        tested = [read(tmp_path / f"runs/{method}/seed{seed}/metrics.json")["CAMO"]["MAE"] for seed in range(3)]
        assert len(set(tested)) == 3
        assert f"{statistics.mean(tested):.3f} ± {statistics.stdev(tested):.3f}" in rows[f"| {method} (3 seeds)"]
    assert "0.801" in rows["| ExampleNet (published)"]
    assert "0.878" in rows["| DPS-Net-P (published)"]
    assert "SumNet | dpsnet_r18 | S" in (tmp_path / "runs/report/differences.md").read_text()
    for name in ("curves.pdf", "figure.pdf"):
        assert (tmp_path / name).read_bytes().startswith(b"%PDF")

    if shutil.which("pdflatex") and run("kpsewhich", "booktabs.sty", cwd=tmp_path, check=False).stdout:
        (tmp_path / "paper.tex").write_text(*blocks("latex"))
        run("pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex", cwd=tmp_path)
