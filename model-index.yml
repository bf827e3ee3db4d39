# What `mim search mmcamo` shows. Every score is ours, with one look; docs/results.md gives its data and method.
# No weights are listed: `mmcamo export camo-base camo-base.pth` writes those of a built-in model.
Collections:
  - Name: DPS-Net
    Paper: Boundary-aware Camouflaged Object Detection via Deformable Point Sampling
    README: docs/dpsnet.md
  - Name: DCNet
    README: docs/dcnet.md
    Code:
      URL: https://github.com/USTCL/DCNet
  - Name: Baselines
    README: docs/dcnet.md

Models:
  - Name: camo-large
    In Collection: DPS-Net
    Config: configs/dpsnet_dinov2_large.py
    Metadata:
      Training Data: CAMO (883 photos)
    Results:
      - Task: Camouflaged Object Detection
        Dataset: CAMO
        Metrics: {S: 0.912, wF: 0.880, MAE: 0.033}
  - Name: camo-base
    In Collection: DPS-Net
    Config: configs/dpsnet_dinov2_base.py
    Metadata:
      Training Data: CAMO (883 photos)
    Results:
      - Task: Camouflaged Object Detection
        Dataset: CAMO
        Metrics: {S: 0.905, wF: 0.867, MAE: 0.037}
  - Name: camo-small
    In Collection: DPS-Net
    Config: configs/dpsnet_dinov2_small.py
    Metadata:
      Training Data: CAMO (883 photos)
    Results:
      - Task: Camouflaged Object Detection
        Dataset: CAMO
        Metrics: {S: 0.896, wF: 0.851, MAE: 0.039}
  - Name: camo-instances
    In Collection: DCNet
    Config: configs/dcnet_dinov2_camo.py
    Metadata:
      Training Data: CAMO (883 photos)
    Results:
      - Task: Camouflaged Object Detection
        Dataset: CAMO
        Metrics: {S: 0.870, wF: 0.844, MAE: 0.041}
  - Name: camo-base-v1
    In Collection: DPS-Net
    Metadata:
      Training Data: CAMO (883 photos)
    Results:
      - Task: Camouflaged Object Detection
        Dataset: CAMO
        Metrics: {S: 0.8997, wF: 0.838, MAE: 0.043}
  - Name: camo-small-v1
    In Collection: DPS-Net
    Metadata:
      Training Data: CAMO (883 photos)
    Results:
      - Task: Camouflaged Object Detection
        Dataset: CAMO
        Metrics: {S: 0.879, wF: 0.799, MAE: 0.053}
  - Name: dpsnet_res2net
    In Collection: DPS-Net
    Config: configs/dpsnet_res2net.py
  - Name: dpsnet_swin
    In Collection: DPS-Net
    Config: configs/dpsnet_swin.py
  - Name: dpsnet_pvt
    In Collection: DPS-Net
    Config: configs/dpsnet_pvt.py
  - Name: dpsnet_r18
    In Collection: DPS-Net
    Config: configs/dpsnet_r18.py
  - Name: dpsnet_dinov2
    In Collection: DPS-Net
    Config: configs/dpsnet_dinov2.py
  - Name: dpsnet_dinov2_finetune
    In Collection: DPS-Net
    Config: configs/dpsnet_dinov2_finetune.py
  - Name: dcnet_r50
    In Collection: DCNet
    Config: configs/dcnet_r50.py
  - Name: dcnet_dinov2_base
    In Collection: DCNet
    Config: configs/dcnet_dinov2_base.py
  - Name: dcnet_r18
    In Collection: DCNet
    Config: configs/dcnet_r18.py
  - Name: dcnet_dinov2
    In Collection: DCNet
    Config: configs/dcnet_dinov2.py
    Metadata:
      Training Data: Nuts (12 photos)
    Results:
      - Task: Instance Segmentation
        Dataset: Nuts
        Metrics: {AP: 0.819, AP50: 1.000, AP75: 1.000}
  - Name: mask2former_r50
    In Collection: Baselines
    Config: configs/mask2former_r50.py
  - Name: mask2former_r18
    In Collection: Baselines
    Config: configs/mask2former_r18.py
  - Name: mask2former_dinov2
    In Collection: Baselines
    Config: configs/mask2former_dinov2.py
    Metadata:
      Training Data: Nuts (12 photos)
    Results:
      - Task: Instance Segmentation
        Dataset: Nuts
        Metrics: {AP: 0.536, AP50: 0.771, AP75: 0.621}
  - Name: mask2former_dinov2_camo
    In Collection: Baselines
    Config: configs/mask2former_dinov2_camo.py
