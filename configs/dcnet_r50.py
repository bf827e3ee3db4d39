# The authors' DCNet and their recipe. Training sets the classes and the prototypes (num_queries) from the data.
_base_ = "_base_/instances.py"

model = dict(
    type="DCNet",
    neck=dict(type="CamouflageDecoupling", backbone=dict(type="TimmBackbone", model_name="resnet18.tv_in1k")),
    panoptic_head=dict(
        type="DCNetHead",
        in_channels=[256, 512, 1024, 2048],
        num_things_classes=1,
        num_queries=10,
        pixel_decoder=dict(type="DeformableFusion"),
    ),
)
