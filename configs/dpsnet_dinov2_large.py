# The recipe of camo-large: that of camo-base on a frozen DINOv2-L with registers.
_base_ = "dpsnet_dinov2_base.py"

model = dict(
    backbone=dict(model_name="vit_large_patch14_reg4_dinov2.lvd142m", blocks=(12, 16, 20, 24)),
    decode_head=dict(presence=dict(calibration=(2.2, 0.2))),
)

# PickView: few views, since each costs as much as a photo.
_base_.train_pipeline[2].update(disguises=0.7, close_ups=0.06, distant=0.1, negatives=0.25, decoys=0.15, whole_weight=1)
train_dataloader = dict(dataset=dict(pipeline=_base_.train_pipeline))
train_cfg = dict(max_iters=1200)
