"""Lightning's `fast_dev_run`: a few batches that check the code, and no stored run."""

import logging

from homeact.training.data_cache import DataCache
from homeact.training.model_factory import build_model
from homeact.training.run_config import RunConfig

logger = logging.getLogger(__name__)


def run_fast_dev(run_config: RunConfig, data_cache: DataCache) -> None:
    """Fit and predict once with the model of `run_config`, on the windows of `data_cache`."""
    model = build_model(run_config.model)
    data, split = data_cache.get_windows(run_config), data_cache.get_split(run_config)
    windows, item_indices = data.windows[data.trainable], data.item_indices[data.trainable]
    model.fit(windows, data.labels[data.trainable], split.groups[item_indices])
    model.predict_proba(windows[:2])
    logger.info("trainer.fast_dev_run passed. It evaluates nothing and saves no run.")
