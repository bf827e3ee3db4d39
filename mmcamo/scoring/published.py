"""Figures as the two papers publish them. None of them was measured by us.

Of the DPS-Net paper only S and MAE are kept: it does not say which E-measure it gives, and its weighted F is high
for its S.
"""

from collections.abc import Mapping
from typing import Any

from mmcamo.data.sets import BENCHMARK_SIZES, benchmark_named

Rows = dict[str, dict[str, dict[str, float]]]  # by method, then by set, then by measure


def _rows(sets: tuple[str, ...], measures: tuple[str, ...], figures: dict[str, tuple[float, ...]]) -> Rows:
    step = len(measures)
    return {
        method: {name: dict(zip(measures, values[index * step :], strict=False)) for index, name in enumerate(sets)}
        for method, values in figures.items()
    }


_MASKS = ("CAMO", "COD10K", "CHAMELEON"), ("S", "MAE")
DPSNET_TABLE_1 = _rows(
    *_MASKS,
    {
        "SINet": (0.751, 0.100, 0.771, 0.051, 0.869, 0.044),
        "PFNet": (0.782, 0.085, 0.800, 0.040, 0.882, 0.033),
        "BSA-Net": (0.796, 0.079, 0.818, 0.034, 0.895, 0.027),
        "SegMaR": (0.815, 0.071, 0.833, 0.033, 0.906, 0.025),
        "DPS-Net-R": (0.818, 0.071, 0.836, 0.031, 0.910, 0.023),
        "DPS-Net-S": (0.871, 0.048, 0.859, 0.024, 0.905, 0.023),
        "DPS-Net-P": (0.878, 0.044, 0.875, 0.022, 0.919, 0.021),
    },
)
DPSNET_TABLE_2 = _rows(
    *_MASKS,
    {
        "(a)": (0.791, 0.084, 0.800, 0.035, 0.867, 0.033),
        "(b)": (0.792, 0.083, 0.800, 0.035, 0.870, 0.031),
        "(c)": (0.794, 0.082, 0.800, 0.033, 0.875, 0.031),
        "(d)": (0.801, 0.080, 0.809, 0.034, 0.879, 0.032),
        "(e)": (0.805, 0.079, 0.817, 0.033, 0.885, 0.030),
        "(f)": (0.812, 0.073, 0.823, 0.032, 0.894, 0.026),
        "(g)": (0.818, 0.071, 0.836, 0.031, 0.910, 0.023),
    },
)
# Parameters in millions, and images a second on an RTX 3090.
DPSNET_TABLE_3 = {"dpsnet_res2net": (41.9, 36.3), "dpsnet_pvt": (76.7, 12.7)}

DCNET_COMPARISON = _rows(
    ("COD10K", "NC4K"),
    ("AP", "AP50", "AP75"),
    {
        "Mask R-CNN": (0.250, 0.555, 0.204, 0.277, 0.586, 0.227),
        "OSFormer": (0.410, 0.711, 0.408, 0.425, 0.725, 0.423),
        "Mask2Former": (0.394, 0.677, 0.385, 0.458, 0.736, 0.475),
        "DCNet": (0.453, 0.707, 0.475, 0.528, 0.771, 0.565),
    },
)
DCNET_ABLATIONS = _rows(
    ("COD10K", "NC4K"),
    ("AP",),
    {
        "DCNet": (0.453, 0.528),
        "masked attention": (0.447, 0.517),
        "plain attention": (0.424, 0.495),
        "no PCD": (0.402, 0.464),  # it appears: our copy of the slides has lost its row labels
    },
)


def is_full_benchmark(name: str, images: int | None) -> bool:
    benchmark = benchmark_named(name)
    return benchmark is not None and images == BENCHMARK_SIZES[benchmark]["test"]


def published_rows(name: str, ours: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """The rows to put beside our summary of a set; none unless it is a whole benchmark."""
    if not is_full_benchmark(name, ours.get("images")):
        return {}
    benchmark, table = benchmark_named(name), DCNET_COMPARISON if "AP" in ours else DPSNET_TABLE_1
    return {method: sets[benchmark] for method, sets in table.items() if benchmark in sets}
