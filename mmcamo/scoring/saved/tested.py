"""Moved to mmcamo.scoring.saved.written."""

from mmcamo.scoring.saved.written import *  # noqa: F403
