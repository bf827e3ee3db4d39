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

_base_.train_pipeline[2].size = size  # PickInstanceView
train_dataloader = dict(dataset=dict(pipeline=_base_.train_pipeline))

optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_cfg = dict(max_iters=400)
