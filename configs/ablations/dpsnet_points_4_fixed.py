# Figure 8: 4×4 fixed points in each patch.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(points=4, deformable=False))
