# Figure 8: 2×2 deformable points in each patch.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(points=2, deformable=True))
