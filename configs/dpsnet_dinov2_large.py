# DPS-Net on DINOv2-L at 518×518, for the full benchmark and a GPU. Not yet trained: these settings are untested.
_base_ = "dpsnet_dinov2.py"

size = 518
model = dict(
    backbone=dict(
        model_name="vit_large_patch14_dinov2.lvd142m", size=size, blocks=(12, 16, 20, 24), learning_blocks=12
    ),
    decode_head=dict(channels=256),
)

train_pipeline = _base_.train_pipeline
test_pipeline = _base_.test_pipeline
tta_pipeline = _base_.tta_pipeline
train_pipeline[3].size = test_pipeline[1].size = tta_pipeline[1].size = size
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

train_cfg = dict(max_iters=20_000, val_interval=2000)
optim_wrapper = dict(optimizer=dict(lr=3e-4), paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=0.03)}))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=500),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False, begin=500),
]
default_hooks = dict(checkpoint=dict(interval=1000))
