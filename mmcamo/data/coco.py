"""Moved to mmcamo.data.formats.coco."""

from mmcamo.data.formats.coco import as_id, as_number, checked_segmentation, read_json

__all__ = ["as_id", "as_number", "checked_segmentation", "read_json"]
