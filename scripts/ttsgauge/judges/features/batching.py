"""Group sequences of similar length, so that a padded batch has little padding."""

from collections.abc import Sequence


def group_by_length(lengths: Sequence[int], max_padded_length: int) -> list[list[int]]:
    """Return batches of indices into `lengths`, longest first.

    A batch's size times its largest length is at most `max_padded_length`, unless its size is 1.
    """
    pending_indices = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    batches = []
    while pending_indices:
        batch_size = max(1, max_padded_length // lengths[pending_indices[0]])
        batches.append(pending_indices[:batch_size])
        del pending_indices[:batch_size]
    return batches
