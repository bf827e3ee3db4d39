"""Photos with masks, as an mmseg dataset."""

from mmseg.registry import DATASETS

from mmcamo.loading import SetsDataset
from mmcamo.support.colours import BLACK, YELLOW


@DATASETS.register_module()
class CamoDataset(SetsDataset):
    """Load its masks with LoadCamoMask: mmseg's LoadAnnotations would take 255 for "ignore"."""

    METAINFO = {"classes": ("background", "object"), "palette": [list(BLACK), list(YELLOW)]}  # noqa: RUF012
