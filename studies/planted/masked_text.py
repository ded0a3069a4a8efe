"""This is Hugging Face's collator for masked language models, on BERT's tokens."""

from typing import Any

from inputs import TEXT
from torch.utils.data import DataLoader
from transformers import (
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    DataCollatorForTokenClassification,
)
from transformers.trainer_pt_utils import LengthGroupedSampler

from loaderbench import kit

TOKENIZER = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
PARAGRAPHS = list(dict.fromkeys(one for one in TEXT.split("\n\n") if len(one) > 60))[:512]


def rows(**changes: Any) -> list[Any]:
    return [
        TOKENIZER(one, **{"truncation": True, "max_length": 96} | changes) for one in PARAGRAPHS
    ]


ROWS = rows()


def collator(**changes: Any) -> Any:
    return DataCollatorForLanguageModeling(TOKENIZER, **changes)


def loader(data: Any = ROWS, size: int = 16, collate: Any = None, **options: Any) -> Any:
    shuffle = "sampler" not in options
    return DataLoader(data, size, shuffle=shuffle, collate_fn=collate or collator(), **options)


def bench_reference() -> Any:
    return loader()


def bench_masks_12_percent() -> Any:
    return loader(collate=collator(mlm_probability=0.12))


def bench_always_the_mask_token() -> Any:
    return loader(collate=collator(mask_replace_prob=1.0, random_replace_prob=0.0))


def bench_truncated_at_80() -> Any:
    return loader(rows(max_length=80))


def bench_masked_once() -> Any:
    masked = [{name: one[0] for name, one in collator()([row]).items()} for row in ROWS]
    return loader(masked, collate=DataCollatorForTokenClassification(TOKENIZER))


def bench_attends_to_padding() -> Any:
    usual = collator()

    def collate(samples: Any) -> Any:
        batch = usual(samples)
        batch["attention_mask"].fill_(1)
        return batch

    return loader(collate=collate)


def bench_labels_after_masking() -> Any:
    usual = collator()

    def collate(samples: Any) -> Any:
        batch = usual(samples)
        batch["labels"] = batch["input_ids"].where(batch["labels"] != -100, -100)
        return batch

    return loader(collate=collate, num_workers=2)


RIGHT = {
    "workers": lambda seed: loader(num_workers=2, persistent_workers=True),
    "another batch size": lambda seed: loader(size=40),
    "a seeded collator": lambda seed: loader(
        collate=collator(seed=seed), num_workers=1, persistent_workers=True
    ),
    "grouped by length": lambda seed: loader(sampler=LengthGroupedSampler(16, dataset=ROWS)),
    "the kit, padded to 8": lambda seed: kit.DataLoader(
        ROWS, 16, shuffle=True, collate_fn=collator(pad_to_multiple_of=8)
    ),
}
