# DPS-Net on DINOv2-S whose last four blocks learn, with free augmentation. Slower than the recipes on frozen features.
_base_ = "_base_/dpsnet.py"
from mmcamo import set_test_size

size = 420
set_test_size(_base_, size)
model = dict(
    backbone=dict(
        type="ViTPyramid",
        model_name="vit_small_patch14_dinov2.lvd142m",
        size=size,
        blocks=(6, 8, 10, 12),
        scales=(3, 2, 1, 1),
        learning_blocks=4,
    ),
    decode_head=dict(channels=64),
)

train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="RandomCropPhoto", least=0.6),
    dict(type="ResizePhoto", size=size),
    dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
    dict(type="PhotoMetricDistortion", brightness_delta=24, contrast_range=(0.75, 1.25), hue_delta=9),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline))

amp = "native"
train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=400, val_interval=100)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.05),
    # A quick output layer lets the maps grow confident within so short a run.
    paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=0.02), "conv_seg": dict(lr_mult=10)}),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=20),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False, begin=20),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=50))
