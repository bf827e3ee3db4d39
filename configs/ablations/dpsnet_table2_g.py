# Table 2 (g): the whole model.
_base_ = "../dpsnet_res2net.py"
