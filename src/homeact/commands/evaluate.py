"""`homeact evaluate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeact.config import ConfigOption, command, instantiate

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`.

    Attributes:
        folder: The output directory.
        metrics: The content of metrics.json.
        predictions: The content of predictions.csv: one row per item.
    """

    folder: Path
    metrics: dict[str, Any]
    predictions: "pd.DataFrame"


@command
def evaluate(
    run: str | Path,
    data: ConfigOption = "clips",
    out: str | Path | None = None,
    cache: str | Path = "datasets",
    overwrite: bool = False,
) -> Evaluation:
    """Score a run or a bundle on labeled data, without training, and write a report.

    Args:
        run: The directory of a run or a bundle.
        data: The dataset. From Python, also the path of a directory or table of clips. Options
            that are null take their values from the model's training data.
        out: The output directory. By default, a new one in outputs/.
        cache: The directory of extracted recordings.
        overwrite: Whether to replace an earlier evaluation in `out`.

    Returns:
        The output `folder`, the `metrics` and the `predictions`.
    """
    from homeact.data.prepare import extract_missing_recordings
    from homeact.io.output.directory import stage_outputs
    from homeact.io.output.result_kinds import EVALUATION
    from homeact.prediction.labeled_data import (
        apply_model_options,
        check_input_type,
        select_test_set,
    )
    from homeact.prediction.model_evaluation import evaluate_model
    from homeact.prediction.simulated_guard import restrict_simulated_model
    from homeact.reporting.run_report import print_summary, write_report
    from homeact.resume.keys import find_input_paths
    from homeact.runtime.bundle import load_bundle

    inputs = [run, *find_input_paths({"data": data})]
    with stage_outputs(EVALUATION, out, "outputs/evaluate", overwrite, inputs) as output:
        bundle = load_bundle(run)
        bundle.verify_outputs()
        data = apply_model_options(data, bundle.manifest)
        if (
            background := data.get("background")
        ) is not None and not bundle.manifest.background_class:
            # A format 1 manifest does not say which of its classes is the background.
            bundle = replace(
                bundle, manifest=replace(bundle.manifest, background_class=str(background))
            )
        dataset, warnings = select_test_set(instantiate(data))
        check_input_type(bundle, dataset)
        if dataset.media:
            bundle = restrict_simulated_model(bundle)
        dataset = extract_missing_recordings(
            dataset, bundle.perception, Path(cache).expanduser(), bundle.perception_models
        )
        report = evaluate_model(bundle, dataset, warnings)
        write_report(output.staging_directory, report)
    print_summary(report.metrics, output.path)
    return Evaluation(output.path, dict(report.metrics), report.predictions)
