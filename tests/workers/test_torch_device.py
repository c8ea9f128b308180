import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("dtype", ["float32", "int8", "float16"])
def test_linear_layer_error_is_bounded_per_row(dtype):
    import torch

    from ttsgauge.workers import int8_linear, torch_device

    generator = torch.Generator().manual_seed(0)
    weight, bias, inputs = (
        torch.randn(shape, generator=generator) for shape in ((5, 64), (5,), (70, 64))
    )
    inputs[1], inputs[2] = 0, inputs[2] * 1000
    layer = getattr(torch_device, f"create_{dtype}_linear", int8_linear.Int8Linear)(weight, bias)
    actual, expected = layer(inputs).double(), inputs.double() @ weight.double().T + bias
    # An output is about as large as its row's norm, and 7 bits leave a deviation up to 2% of that.
    assert ((actual - expected).abs().amax(1) <= 0.08 * inputs.norm(dim=1) + 1e-3).all()


def test_int8_layer_does_not_saturate_and_keeps_rows_independent():
    import torch

    from ttsgauge.workers.int8_linear import Int8Linear

    layer = Int8Linear(torch.tensor([[1.0] * 64, [-1.0] * 64]), None)
    inputs = torch.tensor([[2.0] * 64, [-3.0] * 64, [1e-3, -1e-3 / 4] * 32])
    expected = torch.tensor([[128, -128], [-192, 192], [0.024, -0.024]])
    torch.testing.assert_close(layer(inputs), expected, rtol=1e-4, atol=0)
    assert torch.equal(layer(inputs), torch.cat([layer(row[None]) for row in inputs]))


def test_map_in_threads_gives_each_item_one_thread_and_restores_the_count():
    import torch

    from ttsgauge.workers.torch_device import map_in_threads

    initial_count = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        results = map_in_threads(lambda item: (item, torch.get_num_threads()), range(5))
        assert results == [(item, 1) for item in range(5)]
        with pytest.raises(ZeroDivisionError):
            map_in_threads(lambda item: 1 / item, range(5))
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(initial_count)


@pytest.mark.parametrize("shape", [(1, 8), (3, 90, 8), (300, 8)])
def test_use_onednn_preserves_the_output_of_a_linear_layer(shape):
    import torch

    from ttsgauge.workers.torch_device import use_onednn

    layer, inputs = torch.nn.Linear(8, 5), torch.randn(shape)
    expected = layer(inputs)
    use_onednn(layer)
    torch.testing.assert_close(layer(inputs), expected)
