"""A bundle's runtime requirements, pinned to the versions that verified its outputs."""

from importlib.metadata import PackageNotFoundError, distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

REQUIREMENTS_FILE = "requirements.txt"
LIBRARIES = (
    "array-api-compat", "av", "certifi", "filelock", "hydra-core", "numpy", "onnxruntime",
    "opencv-python-headless", "openvino", "pandas", "pillow", "platformdirs", "pyyaml", "rich",
)  # fmt: skip
EXCEL_LIBRARIES = ("openpyxl", "defusedxml")


def list_requirements() -> list[str]:
    """Return sorted requirement lines, including transitive dependencies for `--no-deps`."""
    lines: dict[str, str] = {}
    pending = [*LIBRARIES, *EXCEL_LIBRARIES]
    while pending:
        if (name := canonicalize_name(pending.pop())) in lines:
            continue
        try:
            installed = distribution(name)
        except PackageNotFoundError:  # provided by another distribution, such as opencv-python
            lines[name] = name
            continue
        lines[name] = f"{name}=={Version(installed.version).public}"
        for dependency in map(Requirement, installed.requires or []):
            if dependency.marker is None or dependency.marker.evaluate({"extra": ""}):
                pending.append(dependency.name)
    return sorted(lines.values())
