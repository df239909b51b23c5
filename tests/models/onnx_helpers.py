"""Evaluation of graphs from the ONNX builder."""

import onnxruntime


def run_graph(graph, output_name, inputs):
    session = onnxruntime.InferenceSession(
        graph.build_model(output=output_name).SerializeToString()
    )
    return session.run(None, inputs)[0]
