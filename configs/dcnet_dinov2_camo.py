# The recipe of camo-instances: a DCNet on camo-base's frozen backbone, which learns instances from plain masks.
_base_ = "dcnet_dinov2_base.py"

size = 560
model = dict(data_preprocessor=dict(pad_size_divisor=1), backbone=dict(dropout=0.2, pad=False))
custom_hooks = [dict(type="FeatureCacheHook", limit_gb=30)]

train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoInstances"),
    dict(type="PasteAnimals", size=size),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInstances"),
]
test_pipeline = [dict(type="LoadPhoto"), dict(type="ResizePhoto", size=size), dict(type="PackCamoInstances")]
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline, instances_from_parts=True))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline, instances_from_parts=True))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline, instances_from_parts=True))

train_cfg = dict(max_iters=3000, val_interval=500)
default_hooks = dict(checkpoint=dict(interval=500))
