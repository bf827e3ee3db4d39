"""Moved to mmcamo.scoring.saved.coco_results."""

from mmcamo.scoring.saved.coco_results import *  # noqa: F403
