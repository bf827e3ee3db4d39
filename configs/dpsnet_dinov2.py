# The advice for a few dozen labelled photos: camo-base's model at a smaller size, with more views and a short run.
_base_ = "dpsnet_dinov2_base.py"

size = 448
model = dict(backbone=dict(size=size, dropout=0.2))

train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="PickView", crops=3, negatives=0.5),
    dict(type="ResizePhoto", size=size),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
test_pipeline = _base_.test_pipeline
tta_pipeline = _base_.tta_pipeline
test_pipeline[1].size = tta_pipeline[1].size = size
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

train_cfg = dict(max_iters=250, val_interval=125)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.04, by_epoch=False, end=25),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.004, by_epoch=False, begin=25),
]
default_hooks = dict(checkpoint=dict(interval=125))
