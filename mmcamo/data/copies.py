"""Moved to mmcamo.data.lookalikes."""

from mmcamo.data.lookalikes import *  # noqa: F403
