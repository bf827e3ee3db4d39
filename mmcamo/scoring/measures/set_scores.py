"""The scores of one method on one set."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmcamo.data.sets import Sample
from mmcamo.scoring.measures.map_scores import CURVES, MapScore
from mmcamo.scoring.measures.names import MEASURES
from mmcamo.scoring.saved.written import SavedMap

_SCALARS = ("S", "wF", "MAE", "adpE", "adpF", "IoU", "Dice")
Summary = dict[str, Any]  # figures by measure and, under "sequences", a summary of each


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    sample: Sample | None = None
    map: SavedMap | None = None


def sequences_of(samples: Iterable[Sample | None]) -> dict[str, list[int]]:
    """The positions of each sequence's frames. A set that is one sequence has none to tell apart."""
    positions = defaultdict(list)
    for position, sample in enumerate(samples):
        if sample and sample.sequence:
            positions[sample.sequence].append(position)
    return dict(positions) if len(positions) > 1 else {}


class SetScores:
    """Keeps two kilobytes an image: all that the intervals of maxE and maxF need."""

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self.object_shares: list[float] = []
        self.false_alarms = self.resized = 0
        self._scalars, self._curves = array("d"), array("f")
        self._curve_sums = np.zeros((len(CURVES), 256))

    def add(self, case: Case, score: MapScore, resized: bool = False) -> None:
        self.cases.append(case)
        self.object_shares.append(score.object_share)
        self.false_alarms += score.predicts_object and not score.object_share
        self.resized += resized
        self._scalars.extend(score.values[name] for name in _SCALARS)
        self._curves.frombytes(score.curves[:2].astype(np.float32).tobytes())
        self._curve_sums += score.curves

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def names(self) -> list[str]:
        return [case.name for case in self.cases]

    def curves(self) -> dict[str, np.ndarray]:
        return dict(zip(CURVES, self._curve_sums / len(self.cases), strict=True))

    def summary(self) -> Summary:
        means = _figures(self._scalar_rows().mean(0), self._curve_sums[:2] / len(self.cases))
        summary: Summary = {"images": len(self.cases), **{name: float(value) for name, value in means.items()}}
        if empty := self.object_shares.count(0):
            summary.update(empty=empty, false_alarm_rate=self.false_alarms / empty)
        if self.resized:
            summary["resized"] = self.resized
        if sequences := self.sequences():
            summary["sequences"] = {name: self._summary_of(frames) for name, frames in sequences.items()}
        return summary

    def sequences(self) -> dict[str, list[int]]:
        return sequences_of(case.sample for case in self.cases)

    def _summary_of(self, positions: list[int]) -> Summary:
        curves = self._curve_rows()[positions].mean(0, dtype=float).reshape(2, 256)
        means = _figures(self._scalar_rows()[positions].mean(0), curves)
        return {"images": len(positions), **{name: float(value) for name, value in means.items()}}

    def by_image(self) -> dict[str, np.ndarray]:
        return _figures(self._scalar_rows(), self._curve_rows().reshape(-1, 2, 256))

    def weighted(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each measure where each image counts as often as a row of `weights` (rows, images) says."""
        weights = weights / weights.sum(1, keepdims=True)
        curves = weights.astype(np.float32) @ self._curve_rows()
        return _figures(weights @ self._scalar_rows(), curves.reshape(-1, 2, 256))

    def _scalar_rows(self) -> np.ndarray:
        return np.frombuffer(self._scalars).reshape(len(self.cases), -1)

    def _curve_rows(self) -> np.ndarray:
        return np.frombuffer(self._curves, np.float32).reshape(len(self.cases), -1)


def _figures(scalars: np.ndarray, curves: np.ndarray) -> dict[str, np.ndarray]:
    figures = {name: scalars[..., index] for index, name in enumerate(_SCALARS)}
    for index, name in enumerate("EF"):
        figures[f"mean{name}"], figures[f"max{name}"] = curves[..., index, :].mean(-1), curves[..., index, :].max(-1)
    return {name: figures[name] for name in MEASURES}
