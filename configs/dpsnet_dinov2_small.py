# The recipe of camo-small: that of camo-base on DINOv2-S at a smaller size, which takes a fifth of the work.
_base_ = "dpsnet_dinov2_base.py"
from mmcamo import set_test_size

size = 448
set_test_size(_base_, size)
# So small a backbone cannot tell every animal from a leaf. Pressed as hard as camo-base, it gives up on many animals.
losses = [dict(type="WeightedBCELoss"), dict(type="WeightedIoULoss"), dict(type="FalseAlarmLoss", loss_weight=0.1)]
model = dict(
    backbone=dict(model_name="vit_small_patch14_dinov2.lvd142m", size=size, dropout=0.1),
    decode_head=dict(loss_decode=losses, calibration=(1.3, -1.3)),
)

train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(
        type="PickView", negatives=0.3, close_ups=0.7, decoys=0.4, distant=0.6, crowds=0.3, night=0.2, whole_weight=2.5
    ),
    dict(type="ResizePhoto", size=size, label_scale=0.5),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_iters=900)
