# No camouflage vector and no difference attention; the fusion layer stays.
_base_ = "../dcnet_r50.py"

model = dict(neck=None)
