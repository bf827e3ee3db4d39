# The phase image in place of the amplitude image.
_base_ = "../dcnet_r50.py"

model = dict(neck=dict(source="phase"))
