# The whole model for `reproduce dpsnet-2-laptop`: a short run on a frozen DINOv2-S at 224×224, for many seeds.
_base_ = "../dpsnet_dinov2_base.py"
from mmcamo import set_test_size

size = 224
set_test_size(_base_, size)
paper_losses = [dict(type="WeightedBCELoss"), dict(type="WeightedIoULoss")]
model = dict(
    backbone=dict(model_name="vit_small_patch14_dinov2.lvd142m", size=size, dropout=0.1, centring=0, extra_map=False),
    decode_head=dict(loss_decode=paper_losses, presence=None, calibration=None),
)
custom_hooks = [dict(type="FeatureCacheHook", in_testing=True)]

train_pipeline = [
    dict(type="LoadPhoto", size=size),
    dict(type="ResizePhoto", size=size),
    dict(type="LoadCamoMask"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_iters=200)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.04, by_epoch=False, end=20),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.004, by_epoch=False, begin=20),
]
