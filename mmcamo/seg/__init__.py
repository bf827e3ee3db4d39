"""All that touches mmseg. Importing this registers it: `custom_imports = dict(imports=["mmcamo.seg"])`."""

from mmcamo.nn.backbones import TimmBackbone, ViTPyramid
from mmcamo.nn.feature_cache_hook import FeatureCacheHook
from mmcamo.nn.frozen_vit import FrozenViT
from mmcamo.seg.dataset import CamoDataset
from mmcamo.seg.dpsnet.head import DPSHead
from mmcamo.seg.losses import BoundaryBCELoss, WeightedBCELoss, WeightedIoULoss
from mmcamo.seg.metric import CamoMetric
from mmcamo.seg.segmentor import BinaryTTAModel, DPSNet
from mmcamo.seg.transforms import LoadCamoMask, PackCamoInputs, RandomCropPhoto, ResizePhoto
from mmcamo.seg.views import PickView
from mmcamo.stack.checkpoints import PlainCheckpointHook
from mmcamo.stack.config_scope import allow_mmcamo_bases

__all__ = [
    "BinaryTTAModel",
    "BoundaryBCELoss",
    "CamoDataset",
    "CamoMetric",
    "DPSHead",
    "DPSNet",
    "FeatureCacheHook",
    "FrozenViT",
    "LoadCamoMask",
    "PackCamoInputs",
    "PickView",
    "PlainCheckpointHook",
    "RandomCropPhoto",
    "ResizePhoto",
    "TimmBackbone",
    "ViTPyramid",
    "WeightedBCELoss",
    "WeightedIoULoss",
]

allow_mmcamo_bases()
