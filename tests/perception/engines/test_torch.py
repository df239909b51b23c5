import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from homeact.perception.engines.torch import IDENTITY_NORMALIZATION, ImageModel, TorchEngine

IMAGES = [np.full((4 + 4 * (index % 2), 4, 3), index, np.uint8) for index in range(9)]


def submit_images(forward):
    """Return the futures of IMAGES, which are all submitted during the first forward pass."""
    batch_sizes = []

    def run_model(pixels):
        deadline = time.monotonic() + 30
        while not batch_sizes and len(engine._queue) + len(pixels) < len(IMAGES):
            assert time.monotonic() < deadline
            time.sleep(0.001)
        batch_sizes.append(len(pixels))
        return (forward(pixels),)

    engine = TorchEngine(ImageModel(torch.nn.Identity(), run_model, IDENTITY_NORMALIZATION), "cpu")
    with ThreadPoolExecutor(len(IMAGES)) as pool:
        return [pool.submit(engine.infer_batch, [image]) for image in IMAGES], batch_sizes


def test_concurrent_images_are_batched_by_shape_and_returned_to_their_callers():
    futures, batch_sizes = submit_images(lambda pixels: 255 * pixels.mean(dim=(1, 2, 3)))
    assert [future.result()[0][0] for future in futures] == pytest.approx(range(9), abs=1e-3)
    assert len(batch_sizes) <= 3


def test_model_error_reaches_every_caller():
    futures, _ = submit_images(lambda pixels: 1 / 0)
    assert all(isinstance(future.exception(), ZeroDivisionError) for future in futures)
