# The most accurate recipe: that of camo-base on a frozen DINOv2-L with registers.
_base_ = "dpsnet_dinov2_base.py"

model = dict(backbone=dict(model_name="vit_large_patch14_reg4_dinov2.lvd142m", blocks=(12, 16, 20, 24)))
train_cfg = dict(max_iters=400, val_interval=200)
default_hooks = dict(checkpoint=dict(interval=200))

# Whole photos only, since each further view costs as much as a photo. So it does not learn "nothing here".
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="PickView", crops=0, negatives=0),
    dict(type="ResizePhoto", size=_base_.size),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
