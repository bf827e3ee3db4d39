# Table 2 (c): (b) with the boundary decoder, its map concatenated to the decoder's features.
_base_ = "../dpsnet_res2net.py"

model = dict(decode_head=dict(transformer=False, boundary="concat"))
