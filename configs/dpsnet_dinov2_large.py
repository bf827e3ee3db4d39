# The recipe of camo-large: that of camo-base on a frozen DINOv2-L with registers.
_base_ = "dpsnet_dinov2_base.py"

# This backbone tells animals from leaves well enough to be pressed on empty views alone.
alarms = dict(type="FalseAlarmLoss", most_covered=0, loss_weight=0.15)
losses = [dict(type="WeightedBCELoss"), dict(type="WeightedIoULoss"), alarms]
model = dict(
    backbone=dict(model_name="vit_large_patch14_reg4_dinov2.lvd142m", blocks=(12, 16, 20, 24)),
    decode_head=dict(loss_decode=losses, calibration=(1.3, -1.3)),
)

# Few views, since each costs as much as a photo.
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="PickView", negatives=0.15, decoys=0.1, distant=0.1, night=0.2),
    dict(type="ResizePhoto", size=560, label_scale=0.5),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_iters=900)
