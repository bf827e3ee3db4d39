"""Photos with masks, as an mmseg dataset."""

from mmseg.registry import DATASETS

from mmcamo.loading import SetsDataset


@DATASETS.register_module()
class CamoDataset(SetsDataset):
    """Load its masks with LoadCamoMask: mmseg's LoadAnnotations would take 255 for "ignore"."""

    METAINFO = {"classes": ("background", "object"), "palette": [[0, 0, 0], [240, 228, 66]]}  # noqa: RUF012
