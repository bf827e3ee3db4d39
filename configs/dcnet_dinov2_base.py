# The advice for your own instance labels: camo-instances' model, so it takes `--init camo-instances`.
_base_ = "dcnet_dinov2.py"

size = 560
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
test_pipeline = [dict(type="LoadPhoto"), dict(type="FitPhoto", size=size), dict(type="PackCamoInstances")]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_cfg = dict(max_iters=400)
