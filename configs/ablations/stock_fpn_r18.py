# mmseg's own Semantic FPN with dpsnet_r18.py's backbone, width, losses and recipe.
_base_ = "../dpsnet_r18.py"

model = dict(
    type="EncoderDecoder",
    neck=dict(type="FPN", in_channels=[64, 128, 256, 512], out_channels=64, num_outs=4),
    decode_head=dict(
        _delete_=True,
        type="FPNHead",
        in_channels=[64, 64, 64, 64],
        in_index=[0, 1, 2, 3],
        feature_strides=[4, 8, 16, 32],
        channels=64,
        num_classes=2,
        out_channels=1,
        threshold=0.5,
        norm_cfg=dict(type="BN"),
        loss_decode=[dict(type="WeightedBCELoss"), dict(type="WeightedIoULoss")],
    ),
)
