# The recipe of camo-small: that of camo-base on DINOv2-S, which takes a third of the work.
_base_ = "dpsnet_dinov2_base.py"

model = dict(backbone=dict(model_name="vit_small_patch14_dinov2.lvd142m", scales=(2, 1, 1, 1), dropout=0.1))
train_cfg = dict(max_iters=800, val_interval=200)
default_hooks = dict(checkpoint=dict(interval=200))
