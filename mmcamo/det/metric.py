"""COCO mask AP for each set, as an mmdet metric."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmcamo.data import rle
from mmcamo.data.drawing import comparison
from mmcamo.data.images import read_image, write_picture
from mmcamo.data.labels import read_instances
from mmcamo.data.resizing import resize_labels
from mmcamo.files import write_json
from mmcamo.scoring.coco_ap import Detection, ImageInstances, InstanceScores, coco_results


@METRICS.register_module()
class CamoInstanceMetric(BaseMetric):
    """Scores each set apart, as `<set>/AP`. Saves COCO results under `out_dir` and pictures under `show_dir`.

    Classes are matched by name. A model of one class that a set does not name is scored on all its instances.
    """

    default_prefix = ""

    def __init__(self, out_dir: str | None = None, show_dir: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.out_dir, self.show_dir = out_dir, show_dir
        self.sets: dict[str, InstanceScores] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for each in data_samples:
            sample, predicted, categories = each["sample"], each["pred_instances"], each["categories"]
            truth, shape = read_instances(sample)
            classes = self.dataset_meta["classes"]
            if sample.kind != "COCO" or (len(classes) == 1 and classes[0] not in categories):
                classes = [next(iter(categories))] * len(classes)
                truth = [instance._replace(category=classes[0]) for instance in truth]
            found = [
                Detection(classes[int(label)], rle.encode(resize_labels(mask.cpu().numpy(), shape)), float(score))
                for label, mask, score in zip(predicted["labels"], predicted["masks"], predicted["scores"], strict=True)
            ]
            if self.show_dir:
                sure = [detection for detection in found if detection.score >= 0.5]
                picture = comparison(
                    read_image(sample.image, (640, 640)),
                    (rle.decode(instance.rle) for instance in truth),
                    (rle.decode(detection.rle) for detection in sure),
                    [f"{detection.category} {detection.score:.2f}" for detection in sure],
                )
                write_picture(Path(self.show_dir, each["set_name"], f"{sample.name}.jpg"), picture)
            self.results.append((each["set_name"], categories, ImageInstances(sample, shape, truth, found)))

    def compute_metrics(self, results: list[tuple[str, dict[str, Any], ImageInstances]]) -> dict[str, float]:
        images, categories = defaultdict(list), {}
        for set_name, categories[set_name], image in results:
            images[set_name].append(image)
        self.sets = {name: InstanceScores(found) for name, found in images.items()}
        for name in images if self.out_dir else ():
            write_json(Path(str(self.out_dir), f"{name}.json"), coco_results(images[name], categories[name]))
        return {
            f"{name}/{key}": value
            for name, scores in self.sets.items()
            for key, value in scores.summary().items()
            if value is not None
        }
