# Table 2 (b): (a) with MFFMs.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(transformer=False, boundary=None))
