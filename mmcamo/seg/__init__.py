"""All that touches mmseg. Importing this registers it: `custom_imports = dict(imports=["mmcamo.seg"])`."""

from mmseg.apis import MMSegInferencer

from mmcamo.nn.backbones import TimmBackbone, ViTPyramid
from mmcamo.nn.feature_cache_hook import FeatureCacheHook
from mmcamo.nn.frozen_vit import FrozenViT
from mmcamo.resize_steps import FitPhoto, ResizePhoto
from mmcamo.seg.dataset import CamoDataset
from mmcamo.seg.dpsnet.boundary import BFM, BoundaryDecoder
from mmcamo.seg.dpsnet.head import DPSHead
from mmcamo.seg.dpsnet.mffm import MFFM
from mmcamo.seg.dpsnet.transformer import DPSTransformer
from mmcamo.seg.losses import BoundaryBCELoss, SMeasureLoss, WeightedBCELoss, WeightedIoULoss
from mmcamo.seg.metric import CamoMetric
from mmcamo.seg.segmentor import BinaryTTAModel, DPSNet
from mmcamo.seg.transforms import LoadCamoMask, PackCamoInputs, RandomCropPhoto
from mmcamo.seg.views import PickView
from mmcamo.seg.visualizer import CamoVisualizer
from mmcamo.stack.checkpoints import PlainCheckpointHook
from mmcamo.stack.config_scope import allow_mmcamo_bases
from mmcamo.stack.inferencers import accept_load_photo

__all__ = [
    "BFM",
    "MFFM",
    "BinaryTTAModel",
    "BoundaryBCELoss",
    "BoundaryDecoder",
    "CamoDataset",
    "CamoMetric",
    "CamoVisualizer",
    "DPSHead",
    "DPSNet",
    "DPSTransformer",
    "FeatureCacheHook",
    "FitPhoto",
    "FrozenViT",
    "LoadCamoMask",
    "PackCamoInputs",
    "PickView",
    "PlainCheckpointHook",
    "RandomCropPhoto",
    "ResizePhoto",
    "SMeasureLoss",
    "TimmBackbone",
    "ViTPyramid",
    "WeightedBCELoss",
    "WeightedIoULoss",
]

allow_mmcamo_bases()
accept_load_photo(MMSegInferencer, "CamoVisualizer")
