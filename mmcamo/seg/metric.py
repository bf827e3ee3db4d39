"""The field's measures as an mmseg metric."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS

from mmcamo.data.drawing import comparison
from mmcamo.data.images import read_image, write_picture
from mmcamo.nn.layers import resize
from mmcamo.scoring.measures import MapScore, score_map, stretched
from mmcamo.scoring.set_scores import Case, SetScores
from mmcamo.seg.segmentor import object_probabilities


@METRICS.register_module()
class CamoMetric(BaseMetric):
    """Scores each set apart, as `<set>/<measure>`. Saves maps under `out_dir` and pictures under `show_dir`."""

    default_prefix = ""

    def __init__(self, out_dir: str | None = None, show_dir: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.out_dir, self.show_dir = out_dir, show_dir
        self.sets: dict[str, SetScores] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for each in data_samples:
            truth = (each["gt_sem_seg"]["data"][0] == 1).cpu().numpy()
            probabilities = object_probabilities(each["seg_logits"]["data"])
            if probabilities.shape != truth.shape:
                probabilities = resize(probabilities[None, None], truth.shape)[0, 0]
            grey, found = stretched(probabilities.cpu().numpy()), (probabilities > 0.5).cpu().numpy()

            sample, set_name = each.get("sample"), each.get("set_name", "all")
            name = sample.name if sample else Path(each["img_path"]).stem
            saved = Path(self.out_dir, set_name, f"{name}.png") if self.out_dir else None
            if saved:
                write_picture(saved, grey)
            if self.show_dir:
                picture = comparison(read_image(Path(each["img_path"]), (640, 640)), [truth], [found])
                write_picture(Path(self.show_dir, set_name, f"{name}.jpg"), picture)
            self.results.append((set_name, Case(name, sample, saved), score_map(grey, truth, found)))

    def compute_metrics(self, results: list[tuple[str, Case, MapScore]]) -> dict[str, float | None]:
        self.sets = defaultdict(SetScores)
        for set_name, case, score in results:
            self.sets[set_name].add(case, score)
        return {f"{name}/{key}": value for name, scores in self.sets.items() for key, value in scores.summary().items()}
