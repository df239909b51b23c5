import numpy as np
import pandas as pd

from homeact.data.dataset import DataIssue, Dataset, IssueKind
from homeact.diagnostics.data_checks import collect_findings, compute_class_statistics
from homeact.structures.feature_table import FeatureTable


def test_finding_kind_comes_from_issue_kind_and_not_from_message():
    items = pd.DataFrame({"path": list("abcd"), "label": list("xxyy"), "start": np.nan})
    table = FeatureTable(list("abcd"), ["feature"], np.arange(4)[:, None])
    issues = tuple(DataIssue("a", "Cannot read", kind) for kind in IssueKind)
    dataset = Dataset("test", items.assign(end=np.nan), table, problems=issues)
    findings = collect_findings(dataset, compute_class_statistics(dataset))
    assert list(findings) == ["kind", "subject", "cause"]
    expected = ["note", "unreadable", "left out", "overlap", "span outside its file"]
    assert findings["kind"].tolist() == expected
