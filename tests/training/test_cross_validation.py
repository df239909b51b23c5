from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from homeact import config
from homeact.data.dataset import Dataset
from homeact.data.windowing import build_windowed_dataset
from homeact.evaluation.metrics import compute_metrics
from homeact.models import search
from homeact.models.kernel_ridge import KernelRidge
from homeact.structures.feature_table import FeatureTable
from homeact.training.cross_validation import CrossValidation
from homeact.training.model_factory import build_model


def make_dataset(**columns):
    paths = [f"table.csv:{line}" for line in range(48)]
    items = pd.DataFrame({"path": paths, "label": ["a", "b"] * 24, "start": np.nan, "end": np.nan})
    values = np.random.default_rng(0).normal(size=(48, 3)) + 5 * (np.arange(48) % 2)[:, None]
    return Dataset("test", items.assign(**columns), FeatureTable(paths, "xyz", values))


def make_cross_validation(dataset, *overrides):
    settings = config.load_config("train", overrides)
    data = build_windowed_dataset(dataset, config.instantiate(settings["window"]))
    split = config.instantiate(settings["split"], dataset.items, 0)
    return CrossValidation(
        dataset.items, data, split, partial(build_model, settings["model"], settings["tune"])
    )


@pytest.mark.parametrize(("overrides", "row_count"), [([], 40), (["split.train_on_test=true"], 48)])
def test_saved_model_trains_on_the_given_test_set_only_on_request(overrides, row_count):
    dataset = make_dataset(split=["train"] * 40 + ["test"] * 8)
    assert make_cross_validation(dataset, *overrides).run(refit=True)[
        1
    ].window_indices.tolist() == list(range(row_count))


def test_fold_without_training_data_scores_zero():
    validation = make_cross_validation(make_dataset(fold=np.arange(48) // 24))
    (_, first_test), second_fold = validation.split.folds
    validation = replace(
        validation, split=replace(validation.split, folds=[(np.arange(0), first_test), second_fold])
    )
    metrics = compute_metrics(validation.run()[0].predictions, ["a", "b"], 0)
    assert [fold["accuracy"] for fold in metrics["folds"]] == [0, 1]
    assert metrics["averages"]["macro"]["recall"] == metrics["accuracy"] == 0.5


def record_kernel_folds(monkeypatch, folds):
    fit = KernelRidge.fit
    monkeypatch.setattr(KernelRidge, "fit", lambda *args: folds.extend(args[2]) or fit(*args))
    return ["model=kernel"]


def record_search_folds(monkeypatch, folds):
    predict = search.predict_held_out
    monkeypatch.setattr(
        search, "predict_held_out", lambda *args: folds.extend(args[4]) or predict(*args)
    )
    return ["model=knn", "tune=1"]


def record_early_stopping_folds(monkeypatch, folds):
    from homeact.data.window_dataset import WindowDataset

    split_validation = WindowDataset.split_validation

    def record_split(*args):
        train, validation = split_validation(*args)
        if validation:
            folds.append((train.windows.indices, validation.windows.indices))
        return train, validation

    monkeypatch.setattr(WindowDataset, "split_validation", record_split)
    return ["model=mlp", "trainer.max_epochs=1", "callbacks=early_stopping"]


@pytest.mark.parametrize(
    "record_folds", [record_kernel_folds, record_search_folds, record_early_stopping_folds]
)
def test_inner_folds_do_not_train_on_duplicates(record_folds, monkeypatch):
    # Two rows of every person duplicate rows of the previous person.
    duplicate_ids = np.arange(48) - 4 * np.isin(np.arange(48) % 6, [0, 1])
    dataset = make_dataset(person=np.arange(48) // 6, copy=duplicate_ids % 48)
    make_cross_validation(dataset, *record_folds(monkeypatch, folds := []))._fit_model(
        np.arange(48), "fold"
    )
    assert folds
    for train, test in folds:
        assert len(test) and not set(duplicate_ids[train]) & set(duplicate_ids[test])


def test_stored_fold_results_reproduce_the_evaluation(tmp_path, monkeypatch):
    validation = replace(
        make_cross_validation(make_dataset(person=np.arange(48) // 6)), explain=True
    )
    expected = validation.run()[0]
    resumable = replace(validation, progress_directory=tmp_path)
    resumable.run()
    monkeypatch.delattr(CrossValidation, "_evaluate_fold")
    resumed = resumable.run()[0]
    pd.testing.assert_frame_equal(resumed.predictions, expected.predictions, check_exact=True)
    assert resumed.detection.detector == expected.detection.detector
    assert resumed.size_curve == expected.size_curve and len(expected.size_curve) == 3
