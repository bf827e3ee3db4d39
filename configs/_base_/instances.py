# Photos with instances for any mmdet model, and DCNet's recipe.
_base_ = "runtime.py"
custom_imports = dict(imports=["mmcamo.det"])
default_scope = "mmdet"

train_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="LoadCamoInstances"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="ScaleCropPad", size=1024, scales=(0.1, 2.0)),
    dict(type="PackCamoInstances"),
]
test_pipeline = [dict(type="LoadPhoto"), dict(type="FitPhoto", size=1024), dict(type="PackCamoInstances")]

train_dataloader = dict(
    batch_size=2,
    num_workers=4,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(type="CamoInstanceDataset", data_root="data", split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(type="CamoInstanceDataset", data_root="data", split="val", pipeline=test_pipeline),
)
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader["dataset"], split="test"))
val_evaluator = dict(type="CamoInstanceMetric")
test_evaluator = dict(type="CamoInstanceMetric")

# For mmdet's inferencer, browse_dataset.py and test.py --show-dir.
visualizer = dict(type="DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
default_hooks = dict(visualization=dict(type="DetVisualizationHook"))

model = dict(
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
        pad_mask=True,
        non_blocking=True,
    ),
    backbone=dict(type="TimmBackbone", model_name="resnet50.tv_in1k", frozen_norm=True),
)

amp = "gpu"
train_cfg = dict(type="IterBasedTrainLoop", max_iters=100_000, val_interval=10_000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=0.05),
    clip_grad=dict(max_norm=0.01),
    paramwise_cfg=dict(
        norm_decay_mult=0.0,
        custom_keys={
            "backbone": dict(lr_mult=0.1),
            # A custom key outranks norm_decay_mult, so the ResNets' norms are named too.
            "backbone.network.bn1": dict(lr_mult=0.1, decay_mult=0.0),
            **{
                f"backbone.network.layer{stage}.{block}.{norm}": dict(lr_mult=0.1, decay_mult=0.0)
                for stage in range(1, 5)
                for block in range(2)
                for norm in ("bn1", "bn2", "downsample.1")
            },
            **{
                embedding: dict(decay_mult=0.0)
                for embedding in ("prototype_positions", "query_embed", "query_feat", "level_embed")
            },
        },
    ),
)
param_scheduler = [dict(type="MultiStepLR", by_epoch=False, milestones=[70_000, 90_000], gamma=0.1)]
log_processor = dict(by_epoch=False)
