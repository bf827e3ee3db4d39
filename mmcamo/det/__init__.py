"""All that touches mmdet. Importing this registers it: `custom_imports = dict(imports=["mmcamo.det"])`."""

from mmdet.apis import DetInferencer

from mmcamo.det.dataset import CamoInstanceDataset
from mmcamo.det.dcnet.detector import DCNet, InstanceFusionHead
from mmcamo.det.dcnet.foreground import ForegroundDCNetHead
from mmcamo.det.dcnet.fusion import DeformableFusion
from mmcamo.det.dcnet.head import DCNetHead
from mmcamo.det.dcnet.ics import PlainAttention, ReferenceAttention
from mmcamo.det.dcnet.pcd import CamouflageDecoupling, DifferenceAttention
from mmcamo.det.dcnet.seeded import SeededDCNetHead
from mmcamo.det.metric import CamoInstanceMetric
from mmcamo.det.pasting import PasteAnimals
from mmcamo.det.transforms import LoadCamoInstances, PackCamoInstances, ScaleCropPad
from mmcamo.det.views import PickInstanceView
from mmcamo.nn.backbones import TimmBackbone, ViTPyramid
from mmcamo.nn.feature_cache_hook import FeatureCacheHook
from mmcamo.nn.frozen_vit import FrozenViT
from mmcamo.resize_steps import FitPhoto, ResizePhoto
from mmcamo.stack.checkpoints import PlainCheckpointHook
from mmcamo.stack.config_scope import allow_mmcamo_bases
from mmcamo.stack.cuda_kernel import let_stock_attention_run_on_any_gpu
from mmcamo.stack.inferencers import accept_load_photo

__all__ = [
    "CamoInstanceDataset",
    "CamoInstanceMetric",
    "CamouflageDecoupling",
    "DCNet",
    "DCNetHead",
    "DeformableFusion",
    "DifferenceAttention",
    "FeatureCacheHook",
    "FitPhoto",
    "ForegroundDCNetHead",
    "FrozenViT",
    "InstanceFusionHead",
    "LoadCamoInstances",
    "PackCamoInstances",
    "PasteAnimals",
    "PickInstanceView",
    "PlainAttention",
    "PlainCheckpointHook",
    "ReferenceAttention",
    "ResizePhoto",
    "ScaleCropPad",
    "SeededDCNetHead",
    "TimmBackbone",
    "ViTPyramid",
]

allow_mmcamo_bases()
accept_load_photo(DetInferencer, "DetLocalVisualizer")
let_stock_attention_run_on_any_gpu()
