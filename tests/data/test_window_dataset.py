import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from homeact.data.feature_store import FeatureStore
from homeact.data.window_dataset import AugmentingSampler, WindowDataset
from homeact.structures.feature_table import FeatureTable


def make_dataset(row_count):
    paths = list(map(str, range(row_count)))
    windows = FeatureTable(paths, ["x"], np.arange(row_count)[:, None]).get_windows(paths)
    targets = np.arange(row_count) % 2
    return WindowDataset(
        FeatureStore.from_windows(windows),
        np.array(["a", "b"]),
        targets,
        np.ones(row_count, np.float32),
        np.arange(row_count) // 4,
        augmentation_count=4,
    )


@given(st.integers(1, 40), st.integers(1, 5), st.integers(1, 4))
def test_ddp_processes_divide_each_batch(row_count, local_batch_size, world_size):
    dataset = make_dataset(row_count)
    expected = list(AugmentingSampler(dataset, local_batch_size * world_size, 0, 0, 1))
    shards = [
        list(AugmentingSampler(dataset, local_batch_size, 0, rank, world_size))
        for rank in range(world_size)
    ]
    assert np.transpose(shards).ravel()[:row_count].tolist() == expected
    assert sorted(index % row_count for index in expected) == list(range(row_count))


def test_dataset_works_with_a_plain_dataloader():
    dataset = make_dataset(8)
    batch = next(iter(DataLoader(dataset, batch_size=3)))
    assert batch["channels"].flatten().tolist() == [0, 1, 2]
    assert dataset[-1]["channels"].item() == 7 and len(list(dataset)) == 8
