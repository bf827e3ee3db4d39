# Table 2 (a): the backbone and the FPN decoder.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(mffm=False, transformer=False, boundary=None))
