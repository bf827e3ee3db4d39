# DPS-Net and its paper's recipe, without a backbone.
_base_ = "masks.py"

model = dict(
    type="DPSNet",
    decode_head=dict(
        type="DPSHead",
        channels=256,
        loss_decode=[dict(type="WeightedBCELoss"), dict(type="WeightedIoULoss")],
        loss_boundary=dict(type="BoundaryBCELoss", window=3),
    ),
)

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=200, val_interval=10)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="Adam", lr=1e-4))
param_scheduler = [dict(type="CosineAnnealingLR", eta_min_ratio=0.1, convert_to_iter_based=True)]
default_hooks = dict(checkpoint=dict(by_epoch=True, interval=5))
env_cfg = dict(cudnn_benchmark=True)
