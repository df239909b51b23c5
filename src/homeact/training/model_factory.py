"""Instantiation of a classifier from its config, with optional hyperparameter search."""

import itertools
import random

from homeact import config
from homeact.config import Config
from homeact.models.classifier import Classifier
from homeact.models.search import RandomSearchClassifier


def build_model(model_config: Config, tune: int = 0, seed: int = 0) -> Classifier:
    """Build an unfitted classifier.

    Args:
        model_config: The resolved `model` config group.
        tune: Number of hyperparameter samples from the config's `space` that are compared with
            its own values. 0 disables the search. Ensemble members are tuned separately.
        seed: Random seed of the samples and of the search's inner folds.
    """
    if not tune:
        return config.instantiate(model_config)
    if "members" in model_config:
        members = {
            name: build_model(member_config, tune, seed)
            for name, member_config in model_config["members"].items()
        }
        return config.instantiate(model_config, members=members)
    space = model_config.get("space", {})
    grid = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]
    samples = [{}, *random.Random(seed).sample(grid, min(tune, len(grid)))]
    candidates = [
        config.instantiate(config.apply_overrides(model_config, overrides)) for overrides in samples
    ]
    return RandomSearchClassifier(candidates, seed)
