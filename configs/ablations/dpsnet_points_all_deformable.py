# Figure 8: a deformable point for every pixel in each patch.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(points=None, deformable=True))
