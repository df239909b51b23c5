"""Column scaling with imputation and clipping."""

from dataclasses import dataclass

import numpy as np

from homeact.models.onnx_builder import OnnxGraphBuilder


@dataclass(frozen=True)
class Standardizer:
    """Computes `(features - origin) * scale`, replaces NaN and clips the result.

    Attributes:
        origin: Value that maps to 0 in each column, `(feature_count,)`.
        scale: Multiplier of each column, `(feature_count,)`.
        limit: Maximum absolute output value.
        fill_value: Output for NaN, a scalar or `(feature_count,)`.
    """

    origin: np.ndarray
    scale: np.ndarray
    limit: float
    fill_value: np.ndarray | float = 0.0

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Return a standardized copy of `features` `(n, feature_count)`."""
        scaled = (features - self.origin) * self.scale
        np.copyto(scaled, self.fill_value, where=np.isnan(scaled))
        return scaled.clip(-self.limit, self.limit, out=scaled)

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `transform` on the value `input_name` to `graph`, and return the output name."""
        scaled = graph.add_node("Mul", graph.add_node("Sub", input_name, self.origin), self.scale)
        filled = graph.add_node("Where", graph.add_node("IsNaN", scaled), self.fill_value, scaled)
        return graph.add_node("Clip", filled, -self.limit, self.limit)
