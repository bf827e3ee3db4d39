# A small DCNet that trains on a laptop's CPU.
_base_ = "dcnet_r50.py"
from mmcamo import set_test_size

model = dict(
    backbone=dict(model_name="resnet18.tv_in1k"),
    neck=dict(channels=128, dropout=0.0),
    panoptic_head=dict(
        in_channels=[64, 128, 256, 512],
        channels=128,
        layers=3,
        heads=4,
        feedforward=512,
        dropout=0.0,
        class_weight=2.0,
        mask_weight=5.0,
        dice_weight=5.0,
        pixel_decoder=dict(layers=2, heads=4, feedforward=512, dropout=0.0),
    ),
    train_cfg=dict(num_points=3136),
)

size = 384
set_test_size(_base_, size)
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoInstances"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="ScaleCropPad", size=size, scales=(0.85, 1.2)),
    dict(type="PackCamoInstances"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_iters=1200, val_interval=300)
optim_wrapper = dict(optimizer=dict(lr=6e-4), clip_grad=dict(max_norm=0.1))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=60),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False, begin=60),
]
default_hooks = dict(checkpoint=dict(interval=100))
