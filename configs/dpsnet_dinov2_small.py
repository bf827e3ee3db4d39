# The recipe of camo-small: that of camo-base at a smaller size, which takes two fifths of the work.
_base_ = "dpsnet_dinov2_base.py"
from mmcamo import set_test_size

size = 378
set_test_size(_base_, size)
model = dict(backbone=dict(size=size))

train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="PickView", negatives=0.4, close_ups=0.4, decoys=0.35, distant=0.35, night=0.2, whole_weight=3.5),
    dict(type="ResizePhoto", size=size, label_scale=0.5),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_iters=1000)
