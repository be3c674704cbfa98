"""What makes two training runs the same run, so that one may resume the other."""

from collections.abc import Iterable

from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.train.config import TrainingOptions

# The record is compared byte for byte with a stored one, so this list never changes. Any other
# option enters the record only where it differs from its default.
_STORED_KEYS = (
    "reward steps prompts samples updates algorithm learning_rate clip clip_high rounds "
    "overlong_buffer false_accept false_reject label_samples advantage_noise sign_flips "
    "answer_format temperature max_new_tokens lora freeze_embeddings seed"
).split()


def run_identity(
    options: TrainingOptions,
    processes: int,
    checkpoint: Checkpoint,
    data_digests: Iterable[str],
    prompt_template: str,
) -> list[object]:
    """For `Output.claim`. The number of steps is left out, so that a run can be extended."""
    values, defaults = options.recorded() | {"steps": 0}, TrainingOptions().recorded()
    record = {name: values[name] for name in _STORED_KEYS}
    record |= {name: value for name, value in values.items() if value != defaults[name]}
    return [record, processes, [checkpoint.revision, list(data_digests), prompt_template]]
