# Figure 8: 3×3 fixed points in each patch.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(points=3, deformable=False))
