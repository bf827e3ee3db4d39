# The most accurate recipe: that of camo-base on a frozen DINOv2-L with registers, at a size that two cores can afford.
_base_ = "dpsnet_dinov2_base.py"

size = 448
model = dict(backbone=dict(model_name="vit_large_patch14_reg4_dinov2.lvd142m", size=size, blocks=(12, 16, 20, 24)))

# Whole photos only, since each further view costs as much as a photo. So it does not learn "nothing here".
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoMask"),
    dict(type="PickView", crops=0, negatives=0),
    dict(type="ResizePhoto", size=size),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
test_pipeline = _base_.test_pipeline
tta_pipeline = _base_.tta_pipeline
test_pipeline[1].size = tta_pipeline[1].size = size
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
