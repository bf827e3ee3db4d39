# DPS-Net-S.
_base_ = "_base_/dpsnet.py"

model = dict(
    backbone=dict(
        type="TimmBackbone",
        model_name="swin_small_patch4_window7_224.ms_in1k",
        img_size=352,  # sets the windows; other input sizes work too
        strict_img_size=False,
    )
)
