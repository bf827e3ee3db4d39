"""What scoring produces."""

from mmcamo.scoring.coco_ap import InstanceScores
from mmcamo.scoring.set_scores import SetScores

Scores = SetScores | InstanceScores
Results = dict[str, dict[str, Scores]]  # by method, then by set
