# The advice for your own instance labels: camo-instances' model, so it takes `--init camo-instances`.
_base_ = "dcnet_dinov2.py"
from mmcamo import set_test_size

size = 560
set_test_size(_base_, size)
model = dict(
    backbone=dict(model_name="vit_base_patch14_dinov2.lvd142m", size=size, blocks=(6, 8, 10, 12)),
    panoptic_head=dict(
        type="ForegroundDCNetHead", channels=64, no_object_weight=0.5, pixel_decoder=dict(heads=2, feedforward=128)
    ),
)

train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoInstances"),
    dict(type="PickInstanceView", size=size, views=8),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInstances"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_cfg = dict(max_iters=400)
