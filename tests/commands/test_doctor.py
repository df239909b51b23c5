from pathlib import Path

import homeact
from homeact.errors import HomeactError
from homeact.perception.engines import weights
from tests.perception.fakes import make_walking_frames, requires_weights, write_clip


def test_doctor_reports_missing_weights(tmp_path, monkeypatch):
    def fail_download(weights_file):
        raise HomeactError(f"Get {weights_file.filename}")

    monkeypatch.delenv("HOMEACT_WEIGHTS", raising=False)
    monkeypatch.setenv("HOMEACT_MODEL_CACHE", str(tmp_path))
    monkeypatch.setattr(weights, "fetch_weights", fail_download)
    report = homeact.doctor()
    assert report["yolo"] == "missing: yolo11n.pt"
    assert report["speed"] == "not measured: Get yolo11n.pt"
    assert "cores" in report["cpu"]


@requires_weights
def test_doctor_times_models_and_video():
    report = homeact.doctor(source=write_clip(Path("a.mp4"), make_walking_frames(10)))
    assert float(report["speed of pose"].split()[0]) > 0
    assert report["speed on a.mp4"].startswith("4 frames")
