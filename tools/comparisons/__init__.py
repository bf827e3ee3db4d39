"""What `mmcamo benchmark --compare` runs: our paths against what a user would otherwise run."""

from . import busy, commands, field, openmmlab, runtimes

COMPARISONS = {
    "card": field.card,
    "clip": field.clip,
    "runtimes": runtimes.networks,
    "dcnet-predict": openmmlab.dcnet_predicting,
    "dcnet-train": openmmlab.dcnet_training,
    "dpsnet-predict": openmmlab.dpsnet_predicting,
    "dpsnet-train": openmmlab.dpsnet_training,
    "sampling": openmmlab.sampling,
    "loading": openmmlab.loading,
    "busy": busy.beside_other_programs,
    "start-up": commands.start_up,
    "files": commands.predicting_files,
    "scoring": commands.scoring,
    "copies": commands.copies,
}
