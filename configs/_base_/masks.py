# Photos with masks for any mmseg model: the dataset, the pipelines and the metric.
_base_ = "runtime.py"
custom_imports = dict(imports=["mmcamo.seg"])
default_scope = "mmseg"

train_pipeline = [
    dict(type="LoadPhoto", size=352),
    dict(type="ResizePhoto", size=352),
    dict(type="LoadCamoMask"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackCamoInputs"),
]
test_pipeline = [
    dict(type="LoadPhoto"),
    dict(type="ResizePhoto", size=352),
    dict(type="LoadCamoMask", for_scoring=True),
    dict(type="PackCamoInputs"),
]
tta_model = dict(type="BinaryTTAModel")
tta_pipeline = [
    *test_pipeline[:2],
    dict(
        type="TestTimeAug",
        transforms=[
            [dict(type="RandomFlip", prob=0.0), dict(type="RandomFlip", prob=1.0)],
            [dict(type="LoadCamoMask", for_scoring=True)],
            [dict(type="PackCamoInputs")],
        ],
    ),
]

train_dataloader = dict(
    batch_size=16,
    num_workers=8,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="CamoDataset", data_root="data", split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(type="CamoDataset", data_root="data", split="val", pipeline=test_pipeline),
)
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader["dataset"], split="test"))
val_evaluator = dict(type="CamoMetric")
test_evaluator = dict(type="CamoMetric")

# For mmseg's inferencer, browse_dataset.py and test.py --show-dir.
visualizer = dict(type="CamoVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
default_hooks = dict(visualization=dict(type="SegVisualizationHook", interval=1))

model = dict(
    data_preprocessor=dict(
        type="SegDataPreProcessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        size_divisor=1,
    ),
    test_cfg=dict(mode="whole"),
)
