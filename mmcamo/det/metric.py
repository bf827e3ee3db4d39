"""COCO mask AP for each set, as an mmdet metric."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmcamo.data import rle
from mmcamo.data.images.drawing import comparison
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.data.images.resizing import resize_labels
from mmcamo.data.labels import read_instances
from mmcamo.scoring.measures.coco_ap import Detection, ImageInstances, InstanceScores, as_one_class, coco_results
from mmcamo.scoring.measures.names import AP_MEASURES
from mmcamo.scoring.saved.classes import match_classes
from mmcamo.scoring.saved.written import Tested, tested_list
from mmcamo.scoring.summaries import flat_scores
from mmcamo.support.outputs import Outputs


@dataclass
class _Processed:
    set_name: str
    categories: dict[str, int | str]  # the set's, with their COCO ids
    one_class: bool
    image: ImageInstances


@METRICS.register_module()
class CamoInstanceMetric(BaseMetric):
    """Scores each set apart, as `<set>/AP`, and all of them together under plain keys such as `AP`.

    Classes are matched by name, as in `mmcamo evaluate`.

    Args:
        out_dir: Where to save COCO results, as `<set>.json`.
        show_dir: Where to save pictures of photo, truth and prediction.
        made_by: Stands for the model and its settings, so that the results of two never mix.
        kwargs: Those of mmengine's `BaseMetric`.
    """

    default_prefix = ""
    measures = AP_MEASURES

    def __init__(
        self, out_dir: str | None = None, show_dir: str | None = None, made_by: str = "", **kwargs: Any
    ) -> None:
        # "gpu" gathers through the process group, on any device. "cpu" needs a folder that all machines share.
        kwargs.setdefault("collect_device", "cpu" if kwargs.get("collect_dir") else "gpu")
        super().__init__(**kwargs)
        self.out = Outputs(Path(out_dir), "predictions", made_by=made_by) if out_dir else None
        self.show = Outputs(Path(show_dir), "comparisons", made_by=made_by) if show_dir else None
        self.sets: dict[str, InstanceScores] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for each in data_samples:
            sample, predicted, categories = each["sample"], each["pred_instances"], each["categories"]
            match = match_classes(self.dataset_meta["classes"], categories, each["set_name"])
            classes = [match.names[name] for name in self.dataset_meta["classes"]]
            truth, shape = read_instances(sample)
            detections = [
                Detection(classes[int(label)], rle.encode(resize_labels(mask.cpu().numpy(), shape)), float(score))
                for label, mask, score in zip(predicted["labels"], predicted["masks"], predicted["scores"], strict=True)
            ]
            if match.one_class:
                truth = as_one_class(truth, categories)
            image = ImageInstances(sample, shape, truth, detections)
            if self.show:
                self.show.write_bytes(self.show.folder / each["set_name"] / f"{sample.name}.jpg", _picture(image))
            self.results.append(_Processed(each["set_name"], categories, match.one_class, image))

    def compute_metrics(self, results: list[_Processed]) -> dict[str, float]:
        by_set = defaultdict(list)
        for each in results:
            by_set[each.set_name].append(each)
        self.sets = {name: InstanceScores([each.image for each in members]) for name, members in by_set.items()}
        if self.out:
            for name, scores in self.sets.items():
                path, first = self.out.folder / f"{name}.json", by_set[name][0]
                self.out.write_json(path, coco_results(scores.images, first.categories))
                self.out.write_json(tested_list(path), Tested(scores.names, first.one_class)._asdict())
        return flat_scores(self.sets, self.measures)


def _picture(image: ImageInstances) -> bytes:
    assert image.sample.image is not None
    confident = [detection for detection in image.detections if detection.score >= 0.5]
    picture = comparison(
        read_image(image.sample.image, (640, 640), image.sample.value_range),
        (rle.decode(instance.rle) for instance in image.truth),
        (rle.decode(detection.rle) for detection in confident),
        [f"{detection.category} {detection.score:.2f}" for detection in confident],
    )
    return encode_picture(picture, ".jpg")
