"""Training that is stopped and resumed under each framework: `python trainer_programs.py`.

Each program writes NAME.json, with pairs of what was expected and what was seen.
"""

import functools
import itertools
import json
import multiprocessing
import os
import tempfile
import traceback
import warnings

import loader_cases as cases
import torch
from resume_cases import Resetting, streamed
from torch.utils.data import DataLoader as TorchLoader

from loaderbench.kit import DataLoader
from loaderbench.system.ports import reserved_port


def example(index):
    """It is augmented, and says whether the kit has read it."""
    by_kit = any(
        "kit/loading" in frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)
    )
    return {"x": torch.tensor([index, torch.rand(1).item()]), "by_kit": by_kit}


class Stateful(streamed(Resetting)):
    def __iter__(self):
        return map(example, super().__iter__())


DATA = {
    "shuffled": lambda: (cases.Indexed(example, 16), {"shuffle": True}),
    "stream": lambda: (cases.Stream(example, 16), {}),
    "stateful": lambda: (Stateful(16), {}),
}


def loader_of(kind, data, batch_size=2, **options):
    dataset, own = DATA[data]()
    return kind(dataset, batch_size, **own, **options)


class Model(torch.nn.Module):
    """Each step draws a number, as dropout does."""

    def __init__(self):
        super().__init__()
        self.weight, self.seen, self.by_kit = torch.nn.Parameter(torch.ones(1)), [], set()

    def forward(self, x, by_kit):
        self.seen.append([x.tolist(), torch.rand(1).item()])
        self.by_kit.update(by_kit.tolist())
        return {"loss": (self.weight * x).sum()}


def in_lightning(ranks):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self, crash_at, build):
            super().__init__()
            self.model, self.crash_at, self.build = Model(), crash_at, build

        def train_dataloader(self):
            return self.build()

        def training_step(self, batch):
            if self.global_step == self.crash_at:
                raise ZeroDivisionError
            return self.model(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.0)

    def fit(loader, callbacks=(), checkpoint=None, crash_at=None, **options):
        cases.seed_everything(2 if checkpoint else int(os.environ.get("RANK", "0")))
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        options |= {"strategy": "ddp", "devices": ranks} if ranks > 1 else {}
        options |= {"callbacks": list(callbacks), "enable_checkpointing": bool(callbacks)}
        trainer = lightning.Trainer(max_epochs=2, accelerator="cpu", **quiet, **options)
        module = Module(crash_at, loader if callable(loader) else lambda: loader)
        trainer.fit(module, ckpt_path=checkpoint)
        return module.model.seen

    def saver(folder, **when):
        return lightning.pytorch.callbacks.ModelCheckpoint(folder, "{step}", save_top_k=-1, **when)

    grid = [("shuffled", 1, None)]
    if ranks == 1:
        grid = itertools.product(DATA, (0, 1), (None, 4))
    for data, workers, limit in grid:
        name, options = f"{ranks} {data} {workers} {limit}", {"limit_train_batches": limit}
        build = functools.partial(loader_of, data=data, num_workers=workers)
        savers = [saver(name, every_n_train_steps=1), saver(f"{name} epochs")]
        unbroken, steps = fit(build(DataLoader), savers, **options), limit or 8 // ranks
        yield name, fit(build(TorchLoader), **options), unbroken
        saved = [(name, step) for step in (1, steps - 1, steps, steps + 2)]
        for folder, step in [*saved, (f"{name} epochs", steps)]:
            rest = fit(build(DataLoader), checkpoint=f"{folder}/step={step}.ckpt", **options)
            yield f"{folder} from {step}", unbroken[step:], rest

    def save_in_except(trainer, module, *_):
        try:
            raise KeyError
        except KeyError:
            trainer.save_checkpoint(f"{ranks} except {trainer.global_step}.ckpt")

    build = functools.partial(loader_of, DataLoader, "shuffled")
    saving = lightning.pytorch.callbacks.LambdaCallback(on_train_batch_end=save_in_except)
    unbroken = fit(build(), [saving, saver("unused")])
    yield "a save in except", unbroken[2:], fit(build(), checkpoint=f"{ranks} except 2.ckpt")
    if ranks > 1:
        try:
            on_error = lightning.pytorch.callbacks.OnExceptionCheckpoint(".", "all crashed")
            fit(build(), [on_error, saver("unused")], crash_at=2)
        except ZeroDivisionError:
            rest = fit(build(), checkpoint="all crashed.ckpt")
        yield "a crash of all ranks", unbroken[2:4], rest[:2]
        return

    def look(trainer, *_):
        if trainer.global_step in (3, 4, 8):
            next(iter(trainer.train_dataloader))

    looking = lightning.pytorch.callbacks.LambdaCallback(on_train_batch_end=look)
    for data in ("shuffled", "stream"):
        build = functools.partial(loader_of, DataLoader, data)
        savers = [saver(f"looks {data}", every_n_train_steps=1), saver(f"looks {data} epochs")]
        unbroken = fit(build(), [looking, *savers])
        for folder, step in [("", 3), ("", 5), ("", 8), (" epochs", 8)]:
            rest = fit(
                build(), [looking, saver("unused")], f"looks {data}{folder}/step={step}.ckpt"
            )
            yield f"looks {data}{folder} from {step}", unbroken[step:], rest

    build = functools.partial(DataLoader, cases.Indexed(example, 4), 2, sample_seed=0)
    kept, reloaded = (fit(build, reload_dataloaders_every_n_epochs=n) for n in (0, 1))
    kept, reloaded = ([x for x, _ in seen] for seen in (kept, reloaded))
    yield "reloading", [kept, False], [reloaded, reloaded[:2] == reloaded[2:]]

    def move(trainer, module):
        del trainer.fit_loop._combined_loader_states_to_load

    message = ""
    try:
        fit(build, [lightning.pytorch.callbacks.LambdaCallback(on_fit_start=move), saver("unused")])
    except RuntimeError as error:  # to which Lightning may add one of its own, as it stops
        message = f"{error} {error.__context__}"
    yield "a moved attribute", True, "cannot follow lightning.pytorch" in message

    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        rest = fit(loader_of(DataLoader, "shuffled", 4), checkpoint="1 shuffled 0 None/step=1.ckpt")
    warned = any("The epoch starts again" in str(one.message) for one in seen)
    yield "a new batch size", [True, 7], [warned, len(rest)]

    try:
        on_error = lightning.pytorch.callbacks.OnExceptionCheckpoint(".", "crashed")
        fit(loader_of(DataLoader, "stream"), [on_error, saver("unused")], crash_at=3)
    except ZeroDivisionError:
        rest = fit(loader_of(DataLoader, "stream"), checkpoint="crashed.ckpt")
        yield "a crash", [*range(6, 16, 2), *range(0, 16, 2)], [x[0][0] for x, _ in rest]


def in_accelerate(ranks):
    from accelerate import Accelerator, skip_first_batches

    accelerator = Accelerator(cpu=True)
    assert accelerator.num_processes == ranks

    def by_hand(loader):
        loader.base_dataloader = DataLoader.from_torch(loader.base_dataloader)
        return loader

    def train(data, workers, state=None, adapt=cases.unchanged):
        cases.seed_everything(2 if state else 0)
        model, states = Model(), []
        loader = adapt(accelerator.prepare(loader_of(TorchLoader, data, num_workers=workers)))
        if state:
            loader.load_state_dict(state)
        for _ in range(state["epoch"] if state else 0, 2):
            for batch in loader:
                model(**batch)
                states += [loader.state_dict()] if isinstance(loader, DataLoader) else []
        return model, states

    grid = list(itertools.product(DATA, (0, 1)))
    expected = {case: train(*case)[0].seen for case in grid}
    for adapt in (by_hand, cases.unchanged):
        for case in grid[:: 3 if adapt is by_hand else 1]:
            name = f"{case} {adapt.__name__}"
            model, states = train(*case, adapt=adapt)
            yield name, [expected[case], [True]], [model.seen, list(model.by_kit)]
            steps = len(states) // 2
            for step in (1, steps - 1, steps, steps + 2):
                rest = train(*case, states[step - 1], adapt)[0].seen
                yield f"{name} from {step}", model.seen[step:], rest
        DataLoader.use_in_accelerate()
    prepared = accelerator.prepare(loader_of(DataLoader, "shuffled", skip_errors=3))
    yield "options", 3, skip_first_batches(prepared, 1).base_dataloader.skip_errors


def in_the_trainer(ranks):
    from transformers import Trainer, TrainingArguments

    def train(data, folder, checkpoint=None):
        options = {"per_device_train_batch_size": 2, "dataloader_num_workers": 1, "max_steps": 16}
        options |= {"use_cpu": True, "disable_tqdm": True, "save_steps": 5}
        model, arguments = Model(), TrainingArguments(folder, **options)
        Trainer(model, arguments, train_dataset=DATA[data]()[0]).train(checkpoint)
        return model

    def runs(data):
        with tempfile.TemporaryDirectory() as folder:
            checkpoints = [None, f"{folder}/checkpoint-5", f"{folder}/checkpoint-10"]
            return [train(data, folder, checkpoint) for checkpoint in checkpoints]

    expected = {data: runs(data) for data in ("shuffled", "stream")}
    DataLoader.use_in_accelerate()
    for data, theirs in expected.items():
        ours = runs(data)
        for number, (one, other) in enumerate(zip(theirs, ours, strict=True)):
            yield f"{data} {number}", [one.seen, [True]], [other.seen, list(other.by_kit)]
        unbroken, rest = ([[row[0] for row in x] for x, _ in model.seen] for model in ours[:2])
        yield f"{data} samples", unbroken[5:], rest


def save(program, ranks=1, rank=0, port=None):
    if ranks > 1:
        group = {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, "MASTER_PORT": port}
        group |= {"RANK": rank, "LOCAL_RANK": rank}
        os.environ.update({name: str(value) for name, value in group.items()})
    pairs = list(program(ranks))
    with open(f"{program.__name__} {rank} of {ranks}.json", "w") as file:
        json.dump(pairs, file)


if __name__ == "__main__":
    # Each runs in a fork, as they keep global state and are slow to import.
    import accelerate  # noqa: F401
    import lightning  # noqa: F401
    import torch._dynamo  # every optimiser imports it

    torch.set_num_threads(1)
    os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo", HF_HUB_OFFLINE="1")
    jobs = [(program,) for program in (in_lightning, in_accelerate, in_the_trainer)]
    for program in (in_lightning, in_accelerate):
        port = reserved_port()
        jobs += [(program, 2, rank, port) for rank in (0, 1)]
    forks = [multiprocessing.get_context("fork").Process(target=save, args=job) for job in jobs]
    for fork in forks:
        fork.start()
    for fork in forks:
        fork.join()
