"""Train and test every row of a table, and set our figures beside the published ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.sets import benchmark_named
from mmcamo.engine import testing, training
from mmcamo.engine.planning.configs import find_config
from mmcamo.engine.planning.options import Options
from mmcamo.scoring.reports.published import PublishedRow, published_rows
from mmcamo.scoring.reports.tables import Table, grouped_table
from mmcamo.scoring.summaries import Results, by_set
from mmcamo.support.console import say
from mmcamo.support.errors import UserError


class Study(NamedTuple):
    rows: dict[str, tuple[str, dict[str, Any]]]  # a config and its overrides
    measures: tuple[str, ...]
    published: str | None = None  # the `study` of its rows in published.csv, if it has any

    def published_rows(self) -> list[PublishedRow]:
        if self.published is None:
            return []
        return [row for row in published_rows(study=self.published) if row.method in self.rows]


def _configs(names: dict[str, str]) -> dict[str, tuple[str, dict[str, Any]]]:
    return {row: (config, {}) for row, config in names.items()}


def _with_head(config: str, **head: Any) -> tuple[str, dict[str, Any]]:
    return config, {f"model.decode_head.{key}": value for key, value in head.items()}


_small, _frozen = partial(_with_head, "dpsnet_r18"), partial(_with_head, "dpsnet_laptop")
_MASKS, _INSTANCES = ("S", "MAE"), ("AP", "AP50", "AP75")
_POINTS = [(side, kind) for side in (1, 2, 3, 4, 6, "all") for kind in ("fixed", "deformable")]
STUDIES = {
    "dpsnet-1": Study(
        _configs({"DPS-Net-R": "dpsnet_res2net", "DPS-Net-S": "dpsnet_swin", "DPS-Net-P": "dpsnet_pvt"}),
        _MASKS,
        "",
    ),
    "dpsnet-2": Study(_configs({f"({row})": f"dpsnet_table2_{row}" for row in "abcdefg"}), _MASKS, "dpsnet-ablations"),
    "dpsnet-points": Study(
        _configs({f"{side} {kind}": f"dpsnet_points_{side}_{kind}" for side, kind in _POINTS}), _MASKS
    ),
    "dcnet": Study(_configs({"Mask2Former": "mask2former_r50", "DCNet": "dcnet_r50"}), _INSTANCES, ""),
    "dcnet-attention": Study(
        _configs(
            {"DCNet": "dcnet_r50", **{f"{kind} attention": f"dcnet_{kind}_attention" for kind in ("masked", "plain")}}
        ),
        ("AP",),
        "dcnet-ablations",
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
        "dcnet-ablations",
    ),
    # Small enough for a CPU.
    "dpsnet-2-laptop": Study(
        {
            "(g)": _frozen(),
            "(g), fixed points": _frozen(deformable=False),
            "(f)": _frozen(boundary="concat"),
            "(e)": _frozen(boundary=None),
            "(d)": _frozen(transformer=False),
            "(c)": _frozen(transformer=False, boundary="concat"),
            "(b)": _frozen(transformer=False, boundary=None),
            "(a)": _frozen(mffm=False, transformer=False, boundary=None),
        },
        _MASKS,
    ),
    "dcnet-laptop": Study(
        {
            "DCNet, seeded": ("dcnet_dinov2", {}),
            "masked attention": ("dcnet_dinov2", {"model.panoptic_head.attention": "masked"}),
            "plain attention": ("dcnet_dinov2", {"model.panoptic_head.attention": "plain"}),
            "with PCD": ("dcnet_dinov2_pcd", {}),
            "not seeded": ("dcnet_dinov2", {"model.panoptic_head.type": "DCNetHead"}),
            "Mask2Former": ("mask2former_dinov2", {}),
        },
        _INSTANCES,
    ),
    "parts": Study(
        {
            "(g)": _small(),
            "(g), fixed points": _small(deformable=False),
            "(d)": _small(transformer=False),
            "(a)": _small(mffm=False, transformer=False, boundary=None),
            "mmseg's FPN head": ("stock_fpn_r18", {}),
        },
        ("S", "MAE", "Dice"),
    ),
}


def study_of_configs(configs: Sequence[str]) -> Study:
    """A user's own table, with a row for each config."""
    rows = {Path(config).stem: config for config in configs}
    if len(rows) < len(configs):
        raise UserError("two of these configs have the same name", "Rename one: the names label the rows and folders.")
    return Study(_configs(rows), ())


def reproduce(study: Study, options: Options, seeds: Sequence[int] = ()) -> Results:
    """Each run has a folder of its own under the work folder, and goes on from the same run there.

    With `seeds`, the runs are named `<row>/seed<N>`, by which the tables know them for one row.
    """
    assert options.work_dir is not None
    for config, _ in study.rows.values():
        find_config(Path(config))  # a mistyped name should not show only after hours
    results: Results = {}
    # Seed by seed, so that a study which is cut short has every row.
    run_seeds: Sequence[int | None] = seeds if seeds else [options.seed]
    for seed in run_seeds:
        for row, (config, overrides) in study.rows.items():
            name = f"{row}/seed{seed}" if seeds else row
            say(f"\n{name}: {config}")
            changes = [f"{key.rpartition('.')[2]}={value}" for key, value in overrides.items()]
            folder = options.work_dir / "_".join([Path(config).stem, *changes])
            if seeds:
                folder /= f"seed{seed}"
            settings = {**overrides, **options.cfg_options}
            show_dir = options.show_dir / folder.relative_to(options.work_dir) if options.show_dir else None
            run = replace(options, config=Path(config), work_dir=folder, seed=seed, cfg_options=settings, show_dir=None)
            model = training.train(replace(run, resume="auto"), same_run_only=True)
            run = replace(
                run, checkpoint=model, batch_size=None, amp=None, out=folder / "predictions", show_dir=show_dir
            )
            _, results[name] = testing.test(run)
    return results


def beside_published(study: Study, results: Results) -> Table:
    """Each of our rows above the paper's own, whatever the size of the set."""
    theirs = {(row.method, row.set_name): row.scores for row in study.published_rows()}
    rows: list[Any] = []
    for name, methods in by_set(results).items():
        for method, scores in methods.items():
            summary = scores.summary()
            rows.append(((name, f"{method} (ours)"), {key: summary[key] for key in ("images", *study.measures)}))
            if figures := theirs.get((method, benchmark_named(name) or "")):
                rows.append(((name, f"{method} (published)"), figures))
    return grouped_table("", ["Set", "Row"], rows)
