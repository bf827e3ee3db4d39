"""Rebuild a built-in model: train its config on CAMO, and put the head into the package."""

import argparse
import sys
from pathlib import Path

from mmcamo.cli import main as mmcamo
from mmcamo.inference.backends import openvino_graphs
from mmcamo.model import builtin
from mmcamo.model.file import read_model


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[name for name, model in builtin.MODELS.items() if model.config])
    parser.add_argument("--data", required=True, help="the CAMO benchmark; only its training photos are used")
    parser.add_argument("--work-dir", type=Path, help="default: work_dirs/NAME")
    arguments = parser.parse_args()

    name: str = arguments.name
    work = arguments.work_dir or Path("work_dirs", name)
    model = builtin.MODELS[name]
    start = ["--init", model.init] if model.init else []
    status = mmcamo(["train", str(model.config), "--data", arguments.data, "--work-dir", str(work), "--resume", *start])
    if status == 0:
        trained = read_model(work / "model.pth")
        builtin.save_head(name, trained.described(), trained.weights, builtin.head_file(name))
        openvino_graphs.save(name)
        print(f"Wrote {builtin.head_file(name)} and its graph")
    return status


if __name__ == "__main__":
    sys.exit(main())
