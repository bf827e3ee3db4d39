# The recipe of camo-large: that of camo-base on a frozen DINOv2-L with registers.
_base_ = "dpsnet_dinov2_base.py"

model = dict(backbone=dict(model_name="vit_large_patch14_reg4_dinov2.lvd142m", blocks=(12, 16, 20, 24)))

# Few views, since each costs as much as a photo.
views = dict(disguises=0.7, close_ups=0.06, distant=0.1, negatives=0.25, decoys=0.15)
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="PickView", **views, night=0.2, whole_weight=1),
    dict(type="ResizePhoto", size=560, label_scale=0.5),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_iters=1200)
