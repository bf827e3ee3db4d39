# DPS-Net-P. The paper names no drop path; 0.1 is the field's usual one for PVT.
_base_ = "_base_/dpsnet.py"

model = dict(backbone=dict(type="TimmBackbone", model_name="pvt_v2_b4.in1k", drop_path_rate=0.1))
