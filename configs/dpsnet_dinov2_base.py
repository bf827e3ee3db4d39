# The recipe of camo-base: DPS-Net's head on a frozen DINOv2-B, whose features are computed once.
_base_ = "_base_/dpsnet.py"
from mmcamo import set_test_size

size = 560
set_test_size(_base_, size)
model = dict(
    backbone=dict(
        type="FrozenViT",
        model_name="vit_base_patch14_dinov2.lvd142m",
        size=size,
        blocks=(6, 8, 10, 12),
        scales=(2, 1, 1, 1),
        channels=64,
        dropout=0.4,
        centring=0.7,
        extra_map=True,
        extra_dropout=0.65,  # with less, the presence branch takes dead leaves for animals
    ),
    decode_head=dict(
        channels=64,
        loss_decode=[
            dict(type="WeightedBCELoss"),
            dict(type="WeightedIoULoss"),
            dict(type="SMeasureLoss", loss_weight=2.0),
        ],
        # Strict, since most of a card is blank. The recipes that build on this one have a milder offset.
        presence=dict(calibration=(2.2, -0.6), caution=0.55, edge_caution=2.2),
        calibration=(1.6, -0.5),
    ),
)
custom_hooks = [dict(type="FeatureCacheHook", limit_gb=40)]

# Each step here gives one of a few fixed results; anything more random would defeat the cache.
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(
        type="PickView",
        disguises=0.8,
        close_ups=0.4,
        distant=0.35,
        negatives=1,
        decoys=0.8,
        night=0.2,
        whole_weight=2.5,
    ),
    dict(type="ResizePhoto", size=size, label_scale=0.5),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))

amp = "native"
train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=1700, val_interval=200)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=2e-3, weight_decay=0.05),
    # A quick output layer lets the maps grow confident within so short a run.
    paramwise_cfg=dict(custom_keys={"conv_seg": dict(lr_mult=10)}),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.04, by_epoch=False, end=80),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.004, by_epoch=False, begin=80),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=200))
