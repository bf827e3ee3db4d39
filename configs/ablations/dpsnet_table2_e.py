# Table 2 (e): (b) with DPS transformers.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(boundary=None))
