"""Keeps a model that has seen only simulated data from naming actions in real video."""

import logging
from dataclasses import replace

from homeact.runtime.bundle import Bundle

logger = logging.getLogger(__name__)

CHANCE_INVERSE_TEMPERATURE = 0.005


def restrict_simulated_model(bundle: Bundle) -> Bundle:
    """Make `bundle` predict `unknown` at chance confidence, if it was trained on simulated data."""
    if not bundle.manifest.simulated:
        return bundle
    logger.warning(
        "%s was trained on simulated data, so every segment of real video is unknown. "
        "Train on your own clips, or use actions= instead of bundle=.",
        bundle.folder,
    )
    manifest = replace(
        bundle.manifest,
        inverse_temperature=CHANCE_INVERSE_TEMPERATURE,
        unknown_threshold=float("inf"),
        detector=None,
    )
    return replace(bundle, manifest=manifest)
