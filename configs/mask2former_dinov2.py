# The baseline for dcnet_dinov2.py: mmdet's own Mask2Former on the same frozen backbone, views and schedule.
_base_ = "dcnet_dinov2.py"

width = dict(embed_dims=96, num_heads=4)
positions = dict(num_feats=48, normalize=True)
model = dict(
    type="Mask2Former",
    panoptic_head=dict(
        _delete_=True,
        type="Mask2FormerHead",
        in_channels=[64] * 4,
        feat_channels=96,
        out_channels=96,
        num_things_classes=1,
        num_stuff_classes=0,
        num_queries=20,
        pixel_decoder=dict(
            type="MSDeformAttnPixelDecoder",
            encoder=dict(
                num_layers=1,
                layer_cfg=dict(
                    self_attn_cfg=dict(num_levels=3, dropout=0.0, batch_first=True, **width),
                    ffn_cfg=dict(embed_dims=96, feedforward_channels=256),
                ),
            ),
            positional_encoding=positions,
        ),
        positional_encoding=positions,
        transformer_decoder=dict(
            num_layers=3,  # one for each of its three levels
            return_intermediate=True,
            layer_cfg=dict(
                self_attn_cfg=dict(batch_first=True, **width),
                cross_attn_cfg=dict(batch_first=True, **width),
                ffn_cfg=dict(embed_dims=96, feedforward_channels=384),
            ),
        ),
        loss_cls=dict(type="CrossEntropyLoss", loss_weight=2.0, class_weight=[1.0, 0.1]),
        loss_mask=dict(type="CrossEntropyLoss", use_sigmoid=True, loss_weight=5.0),
        loss_dice=dict(type="DiceLoss", naive_dice=True, eps=1.0, loss_weight=5.0),
    ),
    panoptic_fusion_head=dict(type="MaskFormerFusionHead", num_things_classes=1, num_stuff_classes=0),
    train_cfg=dict(
        assigner=dict(
            type="HungarianAssigner",
            match_costs=[
                dict(type="ClassificationCost", weight=2.0),
                dict(type="CrossEntropyLossCost", weight=5.0, use_sigmoid=True),
                dict(type="DiceCost", weight=5.0, pred_act=True, eps=1.0),
            ],
        ),
        sampler=dict(type="MaskPseudoSampler"),
    ),
    test_cfg=dict(panoptic_on=False, instance_on=True, max_per_image=20),
)
amp = False  # mmdet's matching costs overflow in float16
