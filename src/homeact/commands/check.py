"""`homeact check`."""

from pathlib import Path
from typing import TYPE_CHECKING

from homeact.config import ConfigOption, command, instantiate

if TYPE_CHECKING:
    from homeact.diagnostics.report import CheckResult


@command
def check(
    data: ConfigOption = "simulated",
    out: str | Path | None = None,
    model: ConfigOption = "kernel",
    features: ConfigOption = "default",
    split: ConfigOption = "grouped",
    perception: ConfigOption = "fast",
    window: ConfigOption = "default",
    trainer: ConfigOption = "default",
    seed: int = 0,
    cache: str | Path = "datasets",
    overwrite: bool = False,
    datamodule: ConfigOption = "default",
    optimizer: ConfigOption = "adamw",
    scheduler: ConfigOption = "cosine",
    loss: ConfigOption = "cross_entropy",
    callbacks: ConfigOption = "default",
    logger: ConfigOption = "none",
    ckpt_path: str | Path | None = None,
) -> "CheckResult":
    """Validate the classes, groups, files, spans and labels of a dataset, and find duplicates.

    Args:
        data: The dataset. From Python, also the path of a directory or table of clips.
        out: The directory of report.html, problems.csv and doubtful_labels.csv. By default, a new
            one in outputs/.
        model: The classifier whose out-of-fold predictions identify suspected label errors.
        features: The feature streams that the model reads.
        split: How items are divided into folds.
        perception: The extraction settings for videos and images.
        window: The length and sampling of windows.
        trainer: The Lightning Trainer arguments of neural models.
        seed: The random seed.
        cache: The directory of extracted recordings.
        overwrite: Whether to replace an earlier result in `out`.
        datamodule: A network's batching and augmentation.
        optimizer: A network's optimizer.
        scheduler: A network's learning rate schedule.
        loss: A network's loss function.
        callbacks: A network's Lightning callbacks.
        logger: A network's Lightning logger.
        ckpt_path: A checkpoint from which a network is fine-tuned.
    """
    from homeact.data.prepare import extract_missing_recordings
    from homeact.diagnostics.data_checks import collect_findings, compute_class_statistics
    from homeact.diagnostics.label_errors import find_label_errors
    from homeact.diagnostics.report import CheckResult, print_check_result, write_check_page
    from homeact.io.output.directory import stage_outputs
    from homeact.io.output.result_kinds import CHECK
    from homeact.io.table.writer import write_csv

    with stage_outputs(CHECK, out, "outputs/check", overwrite, [data.get("root")]) as output:
        dataset = instantiate(data | {"skip_bad_rows": True} if "skip_bad_rows" in data else data)
        dataset = extract_missing_recordings(
            dataset, instantiate(perception), Path(cache).expanduser()
        )
        label_errors = find_label_errors(
            dataset,
            instantiate(window),
            lambda items: instantiate(split, items, seed),
            lambda: instantiate(model),
        )
        class_statistics = compute_class_statistics(dataset)
        findings = collect_findings(dataset, class_statistics)
        result = CheckResult(class_statistics, findings, label_errors, output.path)
        write_csv(output.staging_directory / "problems.csv", findings)
        write_csv(output.staging_directory / "doubtful_labels.csv", label_errors.items)
        write_check_page(output.staging_directory / "report.html", dataset, result)
    print_check_result(dataset, result)
    return result
