"""From a trained network to the ONNX file that ships."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn


def export(network: nn.Module, channels: int, path: Path) -> None:
    """Write a network as ONNX. Weights are stored as 16-bit floats, and widened when the file is loaded."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the newer exporter would need another package
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(1, channels, 64, 64),),
            buffer,
            input_names=["image"],
            dynamic_axes={"image": {2: "rows", 3: "columns"}},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for weights in model.graph.initializer:
        if len(weights.dims) > 1:
            name = weights.name
            weights.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(weights).astype(np.float16), f"{name}.half")
            )
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            )
    onnx.save(model, path)
