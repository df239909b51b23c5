import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import homeact


def get_subjects(result, kind):
    return result.findings["subject"][result.findings["kind"] == kind].tolist()


def test_check_finds_injected_faults_and_escapes_labels(capsys):
    labels = np.array(["=1+1", "<b>"] * 30 + ["rare"], object)
    values = np.random.default_rng(0).normal(0, 0.2, (61, 4)) + (labels == "<b>")[:, None]
    values[21] = values[1]
    labels[10] = "<b>"
    people = np.arange(61) % 3
    table = pd.DataFrame(values).add_prefix("f").assign(label=labels, person=people, fold=people)
    Path("rows.csv").write_text(table.to_csv(index=False) + "1,oops,1,1,<b>,1,1\n")
    result = homeact.check(data={"name": "table", "root": "rows.csv"}, out="out")
    assert result.label_errors.items.iloc[0][["path", "predicted"]].tolist() == [
        "rows.csv:12",
        "=1+1",
    ]
    assert get_subjects(result, "copy across folds") == ["rows.csv:23"]
    assert (
        get_subjects(result, "rare class") == get_subjects(result, "class in one group") == ["rare"]
    )
    assert get_subjects(result, "left out") == ["rows.csv"]
    stdout = capsys.readouterr().out
    assert "line 63: f1 'oops' is not a number" in stdout and "No faults" not in stdout
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "data:image/jpeg" in page
    assert ",'=1+1," in Path("out/doubtful_labels.csv").read_text()


def test_check_reports_single_class_unreadable_file_and_low_pose_coverage():
    poses = np.random.default_rng(0).random((30, 17, 2))
    poses[6:] = np.nan
    np.save("a.npy", poses)
    rows = "a.npy,0,0.5,wave,train\na.npy,0.5,3,wave,test\ngone.npy,0,1,wave,test\n"
    Path("labels.csv").write_text("path,start,end,label,split\n" + rows)
    result = homeact.check(data={"name": "keypoints", "root": "labels.csv"})
    assert result.class_statistics.loc["wave", "pose"] == pytest.approx(0.2, abs=0.01)
    assert get_subjects(result, "few poses") == ["wave"]
    assert get_subjects(result, "unreadable") == ["gone.npy"]
    assert get_subjects(result, "span outside its file") == ["a.npy"]
    assert get_subjects(result, "group across folds") == ["path"]
    assert "only one class" in result.label_errors.description


@pytest.mark.skipif("HOMEACT_WEIGHTS" not in os.environ, reason="HOMEACT_WEIGHTS is not set")
def test_check_reports_faults_in_real_labels(real_data):
    result = homeact.check(data=real_data / "homes/spans.csv", perception={"pose_hz": 1})
    assert get_subjects(result, "span outside its file") == ["person3/fall_16.mp4"]
    assert len(get_subjects(result, "overlap")) == 8
    assert {"drinking", "exercising", "sleeping"} <= set(get_subjects(result, "class in one group"))
