# The recipe of camo-small: that of camo-base at a smaller size, which takes two fifths of the work.
_base_ = "dpsnet_dinov2_base.py"
from mmcamo import set_test_size

size = 378
set_test_size(_base_, size)
model = dict(
    backbone=dict(size=size),
    decode_head=dict(presence=dict(calibration=(2.2, 0.2))),
)

_base_.train_pipeline[3].size = size  # ResizePhoto
train_dataloader = dict(dataset=dict(pipeline=_base_.train_pipeline))
train_cfg = dict(max_iters=1000)
