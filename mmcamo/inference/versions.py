"""Tell which version of a built-in model made a survey, from the fingerprint that the survey keeps."""

from mmcamo.data.options import ValueRange, as_range
from mmcamo.inference.predictor import fingerprint_of
from mmcamo.model import builtin
from mmcamo.model.fingerprint import weights_fingerprint


def version_behind(fingerprint: str, name: str, value_range: ValueRange | None = None) -> str | None:
    """Of the versions that `name` may stand for, the one whose Predictor has this fingerprint, or had it in 0.2.0."""

    def matches(version: str, weights: str) -> bool:
        spec = builtin.spec_of(version)
        return fingerprint_of(weights, spec, as_range(value_range) if value_range else spec.value_range) == fingerprint

    for version in builtin.versions(name):
        former = builtin.MODELS[version].former_fingerprints
        if any(matches(version, weights) for weights in (builtin.fingerprint(version), *former)):
            return version
        # On other kinds of CPU, only this machine can say what 0.2.0 computed.
        if former and matches(version, weights_fingerprint(builtin.load(version)[1])):
            return version
    return None
