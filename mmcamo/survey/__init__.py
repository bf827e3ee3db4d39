"""What `mmcamo predict` does: a folder of results that grows with each card of photos."""

from mmcamo.survey.run import Survey

__all__ = ["Survey"]
