# Instances on a laptop: a small DCNet on a frozen DINOv2-S, whose features are computed once.
_base_ = "_base_/instances.py"

size = 588
model = dict(
    type="DCNet",
    data_preprocessor=dict(pad_size_divisor=14),
    backbone=dict(
        _delete_=True,
        type="FrozenViT",
        model_name="vit_small_patch14_dinov2.lvd142m",
        size=size,
        blocks=(3, 6, 9, 12),
        scales=(2, 1, 1, 1),
        channels=64,
        dropout=0.1,
        pad=True,
    ),
    panoptic_head=dict(
        type="SeededDCNetHead",
        in_channels=[64] * 4,
        num_things_classes=1,
        num_queries=20,
        channels=96,
        layers=2,
        heads=4,
        feedforward=384,
        dropout=0.0,
        class_weight=2.0,
        mask_weight=5.0,
        dice_weight=5.0,
        pixel_decoder=dict(type="DeformableFusion", layers=1, heads=4, feedforward=256, dropout=0.0),
    ),
    train_cfg=dict(num_points=2048),
)
custom_hooks = [dict(type="FeatureCacheHook", limit_gb=20)]

# Each step here gives one of a few fixed results; anything more random would defeat the cache.
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoInstances"),
    dict(type="PickInstanceView", size=size, views=8),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInstances"),
]
test_pipeline = [dict(type="LoadPhoto"), dict(type="FitPhoto", size=size), dict(type="PackCamoInstances")]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

amp = "native"
train_cfg = dict(max_iters=800, val_interval=200)
optim_wrapper = dict(
    optimizer=dict(lr=1e-3),
    clip_grad=dict(max_norm=0.1),
    paramwise_cfg=dict(_delete_=True, norm_decay_mult=0.0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False, begin=40),
]
default_hooks = dict(checkpoint=dict(interval=200))
