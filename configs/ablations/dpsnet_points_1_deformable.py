# Figure 8: 1×1 deformable points in each patch.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(points=1, deformable=True))
