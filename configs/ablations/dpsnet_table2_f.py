# Table 2 (f): (e) with the boundary decoder.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(boundary="concat"))
