"""Moved to mmcamo.scoring.summaries."""

from mmcamo.scoring.summaries import *  # noqa: F403
