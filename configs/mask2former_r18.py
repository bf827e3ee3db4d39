# The baseline for dcnet_r18.py: mmdet's own Mask2Former, at the same width and depth and on the same recipe.
_base_ = "mask2former_r50.py"
from mmcamo import set_test_size

width = dict(embed_dims=128, num_heads=4)
feedforward = dict(embed_dims=128, feedforward_channels=512)
model = dict(
    backbone=dict(model_name="resnet18.tv_in1k"),
    panoptic_head=dict(
        in_channels=[64, 128, 256, 512],
        feat_channels=128,
        out_channels=128,
        pixel_decoder=dict(
            encoder=dict(num_layers=2, layer_cfg=dict(self_attn_cfg=width, ffn_cfg=feedforward)),
            positional_encoding=dict(num_feats=64),
        ),
        positional_encoding=dict(num_feats=64),
        transformer_decoder=dict(
            num_layers=3, layer_cfg=dict(self_attn_cfg=width, cross_attn_cfg=width, ffn_cfg=feedforward)
        ),
    ),
    train_cfg=dict(num_points=3136),
)

size = 384
set_test_size(_base_, size)
train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoInstances"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="ScaleCropPad", size=size, scales=(0.85, 1.2)),
    dict(type="PackCamoInstances"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_iters=1200, val_interval=300)
optim_wrapper = dict(optimizer=dict(lr=6e-4), clip_grad=dict(max_norm=0.1))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=60),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False, begin=60),
]
default_hooks = dict(checkpoint=dict(interval=100))
