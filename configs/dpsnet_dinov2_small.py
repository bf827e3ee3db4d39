# The recipe of camo-small: that of camo-base on DINOv2-S, which takes a third of the work.
_base_ = "dpsnet_dinov2_base.py"

model = dict(backbone=dict(model_name="vit_small_patch14_dinov2.lvd142m", dropout=0.1))
