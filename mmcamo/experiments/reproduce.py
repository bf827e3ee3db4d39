"""Train and test every row of a table, and set our figures beside the published ones."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.console import say
from mmcamo.data.sets import benchmark_named
from mmcamo.engine import testing, training
from mmcamo.engine.options import Options
from mmcamo.scoring import published
from mmcamo.scoring.results import Results, by_set
from mmcamo.scoring.tables import Table, grouped_table


class Study(NamedTuple):
    rows: dict[str, tuple[str, dict[str, Any]]]  # a config and its overrides
    measures: tuple[str, ...]
    published: published.Rows


def _configs(names: dict[str, str]) -> dict[str, tuple[str, dict[str, Any]]]:
    return {row: (config, {}) for row, config in names.items()}


def _small(**head: Any) -> tuple[str, dict[str, Any]]:
    return "dpsnet_r18", {f"model.decode_head.{key}": value for key, value in head.items()}


_MASKS, _INSTANCES = ("S", "MAE"), ("AP", "AP50", "AP75")
_POINTS = [(side, kind) for side in (1, 2, 3, 4, 6, "all") for kind in ("fixed", "deformable")]
STUDIES = {
    "dpsnet-1": Study(
        _configs({"DPS-Net-R": "dpsnet_res2net", "DPS-Net-S": "dpsnet_swin", "DPS-Net-P": "dpsnet_pvt"}),
        _MASKS,
        published.DPSNET_TABLE_1,
    ),
    "dpsnet-2": Study(
        _configs({f"({row})": f"dpsnet_table2_{row}" for row in "abcdefg"}), _MASKS, published.DPSNET_TABLE_2
    ),
    "dpsnet-points": Study(
        _configs({f"{side} {kind}": f"dpsnet_points_{side}_{kind}" for side, kind in _POINTS}), _MASKS, {}
    ),
    "dcnet": Study(
        _configs({"Mask2Former": "mask2former_r50", "DCNet": "dcnet_r50"}), _INSTANCES, published.DCNET_COMPARISON
    ),
    "dcnet-attention": Study(
        _configs(
            {"DCNet": "dcnet_r50", **{f"{kind} attention": f"dcnet_{kind}_attention" for kind in ("masked", "plain")}}
        ),
        ("AP",),
        published.DCNET_ABLATIONS,
    ),
    "dcnet-pcd": Study(
        _configs(
            {
                "DCNet": "dcnet_r50",
                "phase image": "dcnet_pcd_phase",
                "photo": "dcnet_pcd_photo",
                "no PCD": "dcnet_no_pcd",
            }
        ),
        ("AP",),
        published.DCNET_ABLATIONS,
    ),
    # Small enough for a CPU.
    "parts": Study(
        {
            "(g)": _small(),
            "(g), fixed points": _small(deformable=False),
            "(d)": _small(transformer=False),
            "(a)": _small(mffm=False, transformer=False, boundary=None),
            "mmseg's FPN head": ("stock_fpn_r18", {}),
        },
        ("S", "MAE", "Dice"),
        {},
    ),
}


def reproduce(study: Study, options: Options) -> Results:
    """Each row has a folder of its own under the work folder, and goes on from the same run there."""
    assert options.work_dir is not None
    results: Results = {}
    for row, (config, overrides) in study.rows.items():
        say(f"\n{row}: {config}")
        folder = options.work_dir / "_".join(
            [config, *(f"{key.rpartition('.')[2]}={value}" for key, value in overrides.items())]
        )
        run = replace(options, config=Path(config), work_dir=folder, cfg_options={**overrides, **options.cfg_options})
        model = training.train(replace(run, resume="auto"), same_run_only=True)
        _, results[row] = testing.test(
            replace(run, checkpoint=model, batch_size=None, amp=None, out=folder / "predictions")
        )
    return results


def beside_published(study: Study, results: Results) -> tuple[Table, list[str]]:
    """The table, and the sets on which the two kinds of row do not compare."""
    rows: list[Any] = []
    partial = []
    for name, methods in by_set(results).items():
        for method, scores in methods.items():
            summary = scores.summary()
            rows.append(((name, f"{method} (ours)"), {key: summary[key] for key in ("images", *study.measures)}))
            if theirs := study.published.get(method, {}).get(benchmark_named(name) or ""):
                rows.append(((name, f"{method} (published)"), theirs))
                partial += [name] * (not published.is_full_benchmark(name, len(scores)))
    return grouped_table("", ["Set", "Row"], rows), [*dict.fromkeys(partial)]
