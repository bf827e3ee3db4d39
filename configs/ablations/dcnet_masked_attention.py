# Mask2Former's masked attention in place of reference attention.
_base_ = "../dcnet_r50.py"

model = dict(panoptic_head=dict(attention="masked"))
