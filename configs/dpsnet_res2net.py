# DPS-Net-R. The paper says Res2Net-50; this is its v1b form, which SINet-V2 uses.
_base_ = "_base_/dpsnet.py"

model = dict(backbone=dict(type="TimmBackbone", model_name="res2net50d.in1k"))
