# The built-in models ship with the package, so no weights are listed. docs/results.md has the scores.
Collections:
  - Name: DPS-Net
    README: docs/dpsnet.md
  - Name: DCNet
    README: docs/dcnet.md
    Code:
      URL: https://github.com/USTCL/DCNet
  - Name: Baselines
    README: docs/dcnet.md

Models:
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
  - Name: dpsnet_dinov2_small
    In Collection: DPS-Net
    Config: configs/dpsnet_dinov2_small.py
  - Name: dpsnet_dinov2_base
    In Collection: DPS-Net
    Config: configs/dpsnet_dinov2_base.py
  - Name: dpsnet_dinov2_large
    In Collection: DPS-Net
    Config: configs/dpsnet_dinov2_large.py
  - Name: dcnet_r50
    In Collection: DCNet
    Config: configs/dcnet_r50.py
  - Name: dcnet_r18
    In Collection: DCNet
    Config: configs/dcnet_r18.py
  - Name: dcnet_dinov2
    In Collection: DCNet
    Config: configs/dcnet_dinov2.py
  - Name: mask2former_r50
    In Collection: Baselines
    Config: configs/mask2former_r50.py
  - Name: mask2former_r18
    In Collection: Baselines
    Config: configs/mask2former_r18.py
  - Name: mask2former_dinov2
    In Collection: Baselines
    Config: configs/mask2former_dinov2.py
