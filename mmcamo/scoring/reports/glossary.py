"""What each column of a report means, in words."""

_SIZES = {"s": "under 32 × 32", "m": "from 32 × 32 to 96 × 96", "l": "over 96 × 96"}

GLOSSARY = {
    "S": "Structure measure: how well the predicted shape and its regions match the truth",
    "wF": "Weighted F-measure: precision and recall in one figure, with errors far from the object counting more",
    "MAE": "Mean absolute error: the mean difference between a predicted pixel and the true one. Lower is better",
    "meanE": "Enhanced alignment (agreement of single pixels and of the whole image), mean over all thresholds",
    "maxE": "Enhanced alignment at the best threshold",
    "adpE": "Enhanced alignment at an adaptive threshold, twice each map's mean",
    "meanF": "F-measure (precision and recall in one figure), mean over all thresholds",
    "maxF": "F-measure at the best threshold",
    "adpF": "F-measure at the adaptive threshold",
    "IoU": "Intersection over union: the area that prediction and truth share, divided by the area that either covers",
    "Dice": "Dice coefficient: the area that prediction and truth share, divided by the mean of their areas",
    "empty": "Images whose true mask is empty",
    "false_alarm_rate": "The share of the empty images in which something was found. Lower is better",
    "resized": "Maps that had to be resized to fit their masks",
    "AP": "Average precision of the instances' masks, mean over required overlaps (IoU) from 50% to 95%",
    **{f"AP{iou}": f"Average precision where a mask must overlap the true one by {iou}%" for iou in (50, 75)},
    **{f"AP{size}": f"Average precision for objects with an area {area} pixels" for size, area in _SIZES.items()},
    "AR1": "Average recall: the share of instances that is found, with 1 detection allowed in an image",
    **{f"AR{most}": f"Average recall with {most} detections allowed in an image" for most in (10, 100)},
    **{f"AR{size}": f"Average recall for objects with an area {area} pixels" for size, area in _SIZES.items()},
}
