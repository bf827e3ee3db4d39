# DPS-Net-P.
_base_ = "_base_/dpsnet.py"

model = dict(backbone=dict(type="TimmBackbone", model_name="pvt_v2_b4.in1k"))
