# Table 2 (d): (c) with BFMs instead.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(transformer=False))
