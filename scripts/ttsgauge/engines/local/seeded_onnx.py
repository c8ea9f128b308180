"""An ONNX session whose noise follows a seed that can change between runs.

ONNX Runtime seeds random nodes once, when a session is created. Reading their noise from an input
makes each clip repeatable without loading the model again.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.helper import make_node, make_tensor_value_info

NOISE_LENGTH = 2**19 - 1  # Enough for 30 s of Piper's speech; a longer sentence wraps around.


class SeededSession:
    def __init__(self, model_file: Path) -> None:
        model = onnx.load(model_file)
        self._noise_inputs: list[str] = []
        nodes = []
        for node in model.graph.node:
            if node.op_type != "RandomNormalLike":
                nodes.append(node)
                continue
            noise_name = f"noise{len(self._noise_inputs)}"
            self._noise_inputs.append(noise_name)
            model.graph.input.append(
                make_tensor_value_info(noise_name, onnx.TensorProto.FLOAT, ["n"])
            )
            nodes += _build_noise_nodes(
                noise_name, shape_source=node.input[0], output_name=node.output[0]
            )
        del model.graph.node[:]
        model.graph.node.extend(nodes)

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Keeps the summation order independent of the CPUs.
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self.set_seed(0)

    def set_seed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def run(self, output_names: list[str] | None, inputs: dict[str, Any]) -> Any:
        noise_inputs = {
            name: self._random.standard_normal(NOISE_LENGTH, dtype=np.float32)
            for name in self._noise_inputs
        }
        return self._session.run(output_names, inputs | noise_inputs)


def _build_noise_nodes(
    noise_name: str, shape_source: str, output_name: str
) -> list[onnx.NodeProto]:
    """Return the ONNX nodes for `output_name = resize(noise_name, shape(shape_source))`."""
    (
        range_start,
        range_step,
        output_size,
        noise_size,
        indices,
        wrapped_indices,
        flat_noise,
        output_shape,
    ) = (f"{noise_name}.{index}" for index in range(8))
    return [
        make_node("Constant", [], [range_start], value_int=0),
        make_node("Constant", [], [range_step], value_int=1),
        make_node("Size", [shape_source], [output_size]),
        make_node("Size", [noise_name], [noise_size]),
        make_node("Range", [range_start, output_size, range_step], [indices]),
        make_node("Mod", [indices, noise_size], [wrapped_indices]),
        make_node("Gather", [noise_name, wrapped_indices], [flat_noise]),
        make_node("Shape", [shape_source], [output_shape]),
        make_node("Reshape", [flat_noise, output_shape], [output_name]),
    ]
