"""openai-whisper's logit filters for a whole batch. Its own read each row back from the device."""

import math

import torch
from torch import Tensor
from whisper.decoding import ApplyTimestampRules, DecodingTask, SuppressTokens


class BatchLogitFilter:
    def __init__(self, task: DecodingTask) -> None:
        """Take the settings of the filters of `task`, which decodes with timestamps."""
        filters = {type(logit_filter): logit_filter for logit_filter in task.logit_filters}
        self._tokenizer = task.tokenizer
        self._max_initial_index = filters[ApplyTimestampRules].max_initial_timestamp_index
        self._token_ids = torch.arange(task.model.dims.n_vocab, device=task.model.device)
        self._is_suppressed = torch.zeros_like(self._token_ids, dtype=torch.bool)
        self._is_suppressed[filters[SuppressTokens].suppress_tokens] = True
        self._is_suppressed[self._tokenizer.no_timestamps] = True

    def filter_logits(self, logits: Tensor, sequences: list[list[int]]) -> tuple[Tensor, Tensor]:
        """Return `logits` with -inf for each token that cannot follow its row of `sequences`.

        Also return each row's margin: the smallest change of a logit that changes the argmax,
        other than from one timestamp to another.
        """
        token_ids, timestamp_begin = self._token_ids, self._tokenizer.timestamp_begin
        bounds = torch.tensor([self._compute_bounds(tokens) for tokens in sequences])
        min_token, min_timestamp, max_token = bounds.to(logits.device, non_blocking=True).T[
            ..., None
        ]
        is_text = token_ids < timestamp_begin
        is_too_low = token_ids < torch.where(is_text, min_token, min_timestamp)
        is_forbidden = self._is_suppressed | is_too_low | (token_ids > max_token)
        logits = logits.masked_fill(is_forbidden, -math.inf)
        # A timestamp is chosen if all of them together are more probable than any other token.
        timestamp_logit = logits[:, timestamp_begin:].logsumexp(1, keepdim=True)
        text_logits = logits[:, :timestamp_begin].topk(2).values
        logits.masked_fill_(is_text & (timestamp_logit > text_logits[:, :1]), -math.inf)
        best_logit, second_logit = torch.cat([text_logits, timestamp_logit], 1).topk(2).values.T
        return logits, best_logit - second_logit

    def _compute_bounds(self, tokens: list[int]) -> tuple[int, int, int]:
        """Return the lowest text token, lowest timestamp and highest token to follow `tokens`."""
        timestamp_begin, last_token = self._tokenizer.timestamp_begin, len(self._token_ids) - 1
        if not tokens:
            return timestamp_begin, timestamp_begin, timestamp_begin + self._max_initial_index
        # The first token is a timestamp, and timestamps never decrease.
        last_timestamp = max(tokens)
        if tokens[-1] < timestamp_begin:
            return 0, last_timestamp + 1, last_token
        if len(tokens) == 1 or tokens[-2] >= timestamp_begin:  # A segment has started.
            return 0, timestamp_begin, timestamp_begin - 1
        return self._tokenizer.eot, last_timestamp, last_token
