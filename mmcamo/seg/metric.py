"""The field's measures as an mmseg metric."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS

from mmcamo.data.images.drawing import comparison
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.nn.layers import resize
from mmcamo.scoring.measures.map_scores import MapScore, score_map, stretched
from mmcamo.scoring.measures.names import MEASURES
from mmcamo.scoring.measures.set_scores import Case, SetScores
from mmcamo.scoring.saved.written import SavedMap, Tested, encode_map, tested_list
from mmcamo.scoring.summaries import flat_scores
from mmcamo.seg.segmentor import object_probabilities
from mmcamo.support.outputs import Outputs


@METRICS.register_module()
class CamoMetric(BaseMetric):
    """Scores each set apart, as `<set>/<measure>`, and all of them together under plain keys such as `S`.

    Args:
        out_dir: Where to save the maps, as `<set>/<name>.png`.
        show_dir: Where to save pictures of photo, truth and prediction.
        made_by: Stands for the model and its settings, so that the maps of two never mix.
        kwargs: Those of mmengine's `BaseMetric`.
    """

    default_prefix = ""
    measures = MEASURES

    def __init__(
        self, out_dir: str | None = None, show_dir: str | None = None, made_by: str = "", **kwargs: Any
    ) -> None:
        # "gpu" gathers through the process group, on any device. "cpu" needs a folder that all machines share.
        kwargs.setdefault("collect_device", "cpu" if kwargs.get("collect_dir") else "gpu")
        super().__init__(**kwargs)
        self.out = Outputs(Path(out_dir), "predictions", made_by=made_by) if out_dir else None
        self.show = Outputs(Path(show_dir), "comparisons", made_by=made_by) if show_dir else None
        self.sets: dict[str, SetScores] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for each in data_samples:
            truth = (each["gt_sem_seg"]["data"][0] == 1).cpu().numpy()
            probabilities = object_probabilities(each["seg_logits"]["data"])
            if probabilities.shape != truth.shape:
                probabilities = resize(probabilities[None, None], truth.shape)[0, 0]
            grey, mask = stretched(probabilities.cpu().numpy()), (probabilities > 0.5).cpu().numpy()

            sample, set_name = each.get("sample"), each.get("set_name", "all")
            name = sample.name if sample else Path(each["img_path"]).stem
            saved = None
            if self.out:
                saved = SavedMap(self.out.folder / set_name / f"{name}.png")
                self.out.write_bytes(saved.path, encode_map(grey, mask, self.out.made_by))
            if self.show:
                photo = read_image(Path(each["img_path"]), (640, 640), sample.value_range if sample else None)
                picture = encode_picture(comparison(photo, [truth], [mask]), ".jpg")
                self.show.write_bytes(self.show.folder / set_name / f"{name}.jpg", picture)
            self.results.append((set_name, Case(name, sample, saved), score_map(grey, truth, mask)))

    def compute_metrics(self, results: list[tuple[str, Case, MapScore]]) -> dict[str, float]:
        self.sets = defaultdict(SetScores)
        for set_name, case, score in results:
            self.sets[set_name].add(case, score)
        if self.out:
            for name, scores in self.sets.items():
                self.out.write_json(tested_list(self.out.folder / name), Tested(scores.names)._asdict())
        return flat_scores(self.sets, self.measures)
