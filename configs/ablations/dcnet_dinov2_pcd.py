# dcnet_dinov2.py with the paper's difference attention and its second backbone.
_base_ = "../dcnet_dinov2.py"

model = dict(
    neck=dict(
        type="CamouflageDecoupling",
        backbone=dict(type="TimmBackbone", model_name="resnet18.tv_in1k"),
        channels=128,
        dropout=0.0,
    )
)
