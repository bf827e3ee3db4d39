# A small DPS-Net that trains on a laptop's CPU.
_base_ = "_base_/dpsnet.py"

model = dict(backbone=dict(type="TimmBackbone", model_name="resnet18.tv_in1k"), decode_head=dict(channels=64))

train_dataloader = dict(batch_size=8)
train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=1000, val_interval=250)
optim_wrapper = dict(optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=0.25)}))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False, begin=40),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100))
