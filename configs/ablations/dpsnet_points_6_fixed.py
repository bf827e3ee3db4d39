# Figure 8: 6×6 fixed points in each patch.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(points=6, deformable=False))
