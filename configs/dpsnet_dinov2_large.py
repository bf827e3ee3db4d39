# The recipe of camo-large: that of camo-base on a frozen DINOv2-L with registers, at a size that two cores can afford.
_base_ = "dpsnet_dinov2_base.py"
from mmcamo import set_test_size

size = 448
set_test_size(_base_, size)
model = dict(backbone=dict(model_name="vit_large_patch14_reg4_dinov2.lvd142m", size=size, blocks=(12, 16, 20, 24)))

# Few views, since each costs as much as a photo.
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="PickView", negatives=0.12, close_ups=0.1, decoys=0.12, distant=0.12, night=0.2),
    dict(type="ResizePhoto", size=size, label_scale=0.5),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
