# DPS-Net-R.
_base_ = "_base_/dpsnet.py"

model = dict(backbone=dict(type="TimmBackbone", model_name="res2net50_26w_4s.in1k"))
