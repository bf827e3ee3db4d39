# The advice for a few dozen labelled photos: camo-base's model at a smaller size, with more views and a short run.
_base_ = "dpsnet_dinov2_base.py"
from mmcamo import set_test_size

size = 448
set_test_size(_base_, size)
model = dict(
    backbone=dict(size=size, dropout=0.2),
    decode_head=dict(presence=dict(calibration=(2.2, 0.2))),
)

train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="PickView", crops=2, close_ups=1, negatives=0.5, decoys=0.5, distant=1, whole_weight=2),
    dict(type="ResizePhoto", size=size, label_scale=0.5),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_iters=120, val_interval=60)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.04, by_epoch=False, end=12),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.004, by_epoch=False, begin=12),
]
default_hooks = dict(checkpoint=dict(interval=60))
