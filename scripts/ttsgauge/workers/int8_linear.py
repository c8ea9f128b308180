"""A linear layer on ONNX Runtime's int8 kernels, which exist for AVX2, VNNI and Arm."""

import onnx.parser
import onnxruntime
import torch
from onnx import TensorProto, helper
from torch import Tensor

# AVX2 adds two products of an 8-bit input and a weight in 16 bits, so more would saturate.
MAX_WEIGHT = 64
MIN_SCALE = 1e-12
# The weights are converted in chunks that stay in the CPU's cache.
CHUNK_ROW_COUNT = 256
# Each input row has its own scale and zero point, so that no clip depends on its batch.
_GRAPH = f"""
<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
linear (float[rows, input_size] inputs) => (float[rows, output_size] outputs)
<int64[1] axis = {{1}}, float zero = {{0}}, float one = {{1}}, float steps = {{255}},
 float min_scale = {{{MIN_SCALE}}}>
{{
    row_minimum = ReduceMin <keepdims = 0> (inputs, axis)
    row_maximum = ReduceMax <keepdims = 0> (inputs, axis)
    lower_bound = Min(row_minimum, zero)
    upper_bound = Max(row_maximum, min_scale)
    row_range = Sub(upper_bound, lower_bound)
    scale = Div(row_range, steps)
    lower_bound_steps = Div(lower_bound, scale)
    offset = Round(lower_bound_steps)
    float_zero_point = Neg(offset)
    zero_point = Cast <to = 2> (float_zero_point)
    quantized = QuantizeLinear <axis = 0> (inputs, scale, zero_point)
    product = com.microsoft.MatMulIntegerToFloat(quantized, weight, one, weight_scale)
    offset_column = Unsqueeze(offset, axis)
    centered_product = Gemm(offset_column, weight_sums, product)
    scale_column = Unsqueeze(scale, axis)
    scaled_product = Mul(centered_product, scale_column)
    outputs = Add(scaled_product, bias)
}}
"""


class Int8Linear:
    """A layer that runs on the calling thread. Several threads may call it at once."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        parameters = _quantize_weight(weight)
        parameters["bias"] = torch.zeros(len(weight)) if bias is None else bias
        model, options = onnx.parser.parse_model(_GRAPH), onnxruntime.SessionOptions()
        # As external data, the weights are not copied into the model. The session may refer to it.
        self._values = []
        for name, tensor in parameters.items():
            array = tensor.numpy()
            model.graph.initializer.add(
                name=name,
                dims=array.shape,
                data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
                data_location=TensorProto.EXTERNAL,
                external_data=[{"key": "location", "value": name}],
            )
            self._values.append(onnxruntime.OrtValue.ortvalue_from_numpy(array))
        options.add_external_initializers(list(parameters), self._values)
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Each of a model's hundreds of sessions would keep the memory of its largest call.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, inputs: Tensor) -> Tensor:
        [outputs] = self._session.run(None, {"inputs": inputs.flatten(0, -2).numpy()})
        return torch.from_numpy(outputs).view(*inputs.shape[:-1], -1)


def _quantize_weight(weight: Tensor) -> dict[str, Tensor]:
    """Return the graph's `weight`, which is transposed, and its scale and sum for each output."""
    scale = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_(MIN_SCALE) / MAX_WEIGHT
    quantized_weight, sums = torch.empty(weight.T.shape, dtype=torch.int8), torch.empty_like(scale)
    for start in range(0, len(weight), CHUNK_ROW_COUNT):
        rows = slice(start, start + CHUNK_ROW_COUNT)
        rounded_rows = (weight[rows] / scale[rows, None]).round_()
        quantized_weight[:, rows], sums[rows] = rounded_rows.to(torch.int8).T, rounded_rows.sum(1)
    return {"weight": quantized_weight, "weight_scale": scale, "weight_sums": (sums * scale)[None]}
