import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def task(whisper_tiny):
    from whisper.decoding import DecodingOptions, DecodingTask

    return DecodingTask(whisper_tiny._model, DecodingOptions(language="en"))


def test_filtered_logits_equal_those_of_openai_whisper(task):
    import torch

    from ttsgauge.asr.whisper.logit_filter import BatchLogitFilter

    generator, timestamp_begin = torch.Generator().manual_seed(0), task.tokenizer.timestamp_begin
    logit_filter, prompt_length = BatchLogitFilter(task), len(task.initial_tokens)
    tokens = torch.tensor([task.initial_tokens] * 12)
    for _ in range(8):
        logits = torch.randn(len(tokens), task.model.dims.n_vocab, generator=generator)
        # Early timestamps are favored, so that each row alternates between text and timestamps.
        logits[:, timestamp_begin:] -= torch.arange(1501) / 10 - 1
        logits[:, timestamp_begin:] += 3 * torch.randn(len(tokens), 1, generator=generator) + 3
        actual, _ = logit_filter.filter_logits(logits, tokens[:, prompt_length:].tolist())
        for reference_filter in task.logit_filters:
            reference_filter.apply(logits, tokens)
        assert torch.equal(actual, logits)
        tokens = torch.cat([tokens, logits.argmax(1, keepdim=True)], dim=1)
    is_timestamp = (tokens[:, prompt_length:] >= timestamp_begin).unfold(1, 2, 1).flatten(0, 1)
    assert len(is_timestamp.unique(dim=0)) == 4  # Each pair of token kinds occurred.


def test_margin_counts_all_timestamps_as_one_token(task):
    import torch

    from ttsgauge.asr.whisper.logit_filter import BatchLogitFilter

    start, word = task.tokenizer.timestamp_begin, task.tokenizer.encode(" word")[0]
    logits = torch.full((2, task.model.dims.n_vocab), -100.0)
    logits[0, [word, task.tokenizer.eot]] = torch.tensor([0.5, 0.4]).log()
    logits[1, [word, start + 50, start + 51]] = torch.tensor([0.2, 0.4, 0.4]).log()
    _, margins = BatchLogitFilter(task).filter_logits(logits, [[start, word]] * 2)
    assert margins.exp().tolist() == pytest.approx([0.5 / 0.4, 0.8 / 0.2])
