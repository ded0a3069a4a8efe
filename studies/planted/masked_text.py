"""This is Hugging Face's collator for masked language models, on BERT's tokens."""

from typing import Any

from inputs import TEXT
from torch.utils.data import DataLoader
from transformers import (
    AutoTokenizer,
    DataCollatorForLanguageModeling,
)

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


def edited(edit: Any) -> Any:
    usual = collator()

    def collate(samples: Any) -> Any:
        batch = usual(samples)
        edit(batch)
        return batch

    return collate


def bench_special_tokens_masked() -> Any:
    unprotected = [dict(row, special_tokens_mask=[0] * len(row["input_ids"])) for row in ROWS]
    return loader(unprotected, 24)


def bench_no_cls_and_sep() -> Any:
    return loader(rows(add_special_tokens=False))


def bench_loss_on_every_token() -> Any:
    def edit(batch: Any) -> None:
        is_open = (batch["labels"] == -100) & batch["attention_mask"].bool()
        batch["labels"][is_open] = batch["input_ids"][is_open]

    return loader(collate=edited(edit), num_workers=1)


def bench_labels_shifted() -> Any:
    return loader(
        collate=edited(lambda batch: batch.update(labels=batch["labels"].roll(-1, 1))), size=24
    )


def bench_no_random_tokens() -> Any:
    return loader(collate=collator(random_replace_prob=0.0), size=24)


def bench_sorted_by_length() -> Any:
    return loader(sampler=sorted(range(len(ROWS)), key=lambda n: len(ROWS[n]["input_ids"])))


RIGHT = {
    "one worker, batches of 8": lambda seed: loader(size=8, num_workers=1, persistent_workers=True),
    "padded to 16": lambda seed: loader(collate=collator(pad_to_multiple_of=16)),
    "padded beforehand": lambda seed: loader(rows(padding="max_length"), 20),
    "listed in reverse": lambda seed: loader(ROWS[::-1]),
    "the kit's workers": lambda seed: kit.DataLoader(
        ROWS, 32, shuffle=True, collate_fn=collator(), num_workers=2, persistent_workers=True
    ),
}
