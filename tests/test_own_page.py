"""The page of a user's own run, alone and on the site, in a real browser."""

import io
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from checked_loaders import COUNT, Samples, Stream, loader, recorded
from made_up import case, header_of, store
from PIL import Image
from playwright.sync_api import expect
from support import is_on_the_first_screen
from torch.utils.data import DataLoader, WeightedRandomSampler

from loaderbench.check.one_rank import account_of
from loaderbench.page import own_run
from loaderbench.site.build import build
from loaderbench.stored import pictures
from loaderbench.stored.journal import new_journal
from loaderbench.stored.schema import METHOD_VERSION, Trial

MARKUP = "<img src=x onerror=alert(1)></script><b>"
STEP = {"place": "", "output_bytes": 2048, "random": False, "depends_on_epoch": False}


def store_own(file="bench.py", day=1, repeats=1, size="quick", **speeds):
    """A run of a user's functions outside a repository. One without a speed is wrong."""
    speeds = speeds or {"pillow": 100, "cached": 187, "bgr": 0, "smooth_mask": 0}
    cases = [case(name, speed or 1, 500, workers=2) for name, speed in speeds.items()]
    cases = [(replace(one, table="cpu"), trial) for one, trial in cases]
    header = replace(
        header_of("", [one for one, _ in cases], size, day=day),
        comparison=file,
        question=f"Which loader of {file} is fastest, and still right?",
        definition=f"functions-1.{METHOD_VERSION}",
        data="yours",
        repeats=repeats,
        commit="0" * 40,
        functions={name: f"{file}:bench_{name}" for name in speeds},
    )
    journal = new_journal(Path("results"), header)
    Image.new("RGB", (800, 400)).save(png := io.BytesIO(), "PNG")
    for one, trial in cases:
        if not speeds[one.strategy]:
            journal.append(Trial(one.label, 0, "wrong", f'"image" differs in {MARKUP}'))
            pictures.store(journal, one.label, png.getvalue())
            continue
        trial.checked, trial.account = "values", "Of 1,000 samples, each comes exactly once."
        trial.found = {"length": 1000, "steps": [STEP | {"name": MARKUP, "seconds": 0.002}]}
        for repeat in range(repeats):
            journal.append(replace(trial, repeat=repeat, heat=f"heat {repeat}"))
    return journal


def open_site(page, name="index"):
    build(Path("results"), Path("site"), download=False)
    page.goto(Path(f"site/{name}.html").absolute().as_uri())
    return page.locator("main")


def test_the_site_of_ones_own_run_opens_with_the_verdict_and_what_is_wrong(screen):
    store_own()
    main = open_site(screen)
    answer, wrong = main.locator(".answer"), main.locator("p.verdict")
    expect(answer).to_contain_text("Use “cached” with num_workers=2. It is 1.87× as fast")
    expect(wrong).to_have_text("Wrong data: bgr workers=2, smooth_mask workers=2.")
    assert is_on_the_first_screen(answer) and is_on_the_first_screen(wrong)
    assert main.locator("h2").all_inner_texts() == [
        "What is wrong",
        "What the check has shown",
        "The account of an epoch",
        "The cost of each step",
        "Speed and RAM",
        "About this run",
    ]
    wrong.get_by_role("link", name="smooth_mask").click()
    assert screen.locator(":target img").evaluate("image => image.naturalWidth") == 800
    assert main.inner_text().count(MARKUP) == 4 and main.locator("b").count() == 0


@pytest.mark.parametrize("name", ["index", "comparison-bench.py", "history-bench.py"])
def test_the_site_of_ones_own_run_has_nothing_of_the_suite(screen, name):
    store_own()
    text = open_site(screen, name).inner_text()
    for stray in ("cached cached", "commit", "00000000", "pip install", "\ncpu\n"):
        assert stray not in text
    expect(screen.get_by_role("link", name="advice")).to_have_count(0)
    for address in screen.locator("a").evaluate_all("links => links.map(link => link.pathname)"):
        assert Path(address).exists()


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_bar_has_the_range_of_its_ratio_and_says_if_that_is_assumed(screen, repeats):
    store_own(repeats=repeats, pillow=100, cached=187, alike=101)
    main = open_site(screen)
    cached, alike, _ = main.locator(".bars li").all()
    line = cached.locator(".baseline").bounding_box()["x"]
    faster, tied = (one.locator(".range").bounding_box() for one in (cached, alike))
    assert tied["x"] < line < tied["x"] + tied["width"] and line < faster["x"]
    ratio = main.locator(".rows tbody tr").first.locator("td").nth(2).inner_text()
    assert cached.locator(".value").inner_text() == ratio
    caption = main.locator("figure:has(.bars) figcaption").inner_text()
    assert ("is assumed" in caption) == (repeats == 1)
    assert main.locator(".range.assumed").count() == (2 if repeats == 1 else 0)


def test_the_file_needs_no_other_and_is_the_page_of_the_site(screen):
    own_run.of_journal(store_own()).write(Path("alone/page.html"))
    on_the_site = open_site(screen).inner_text()
    asked = []
    screen.on("request", lambda request: asked.append(request.url))
    screen.goto(address := Path("alone/page.html").absolute().as_uri())
    assert asked == [address]
    assert on_the_site.startswith(screen.locator("main").inner_text())
    screen.get_by_role("button", name="Case").click()
    expect(screen.locator(".rows tbody th").first).to_contain_text("bgr")


def test_the_latest_run_of_each_file_comes_before_the_suite(screen):
    store("text", case("loadtxt", 100, 400))
    store_own(day=1, size="standard", repeats=4, pillow=100, cached=300)
    store_own(day=2, pillow=100, cached=0)
    store_own("other.py", day=1, first=100, second=200)
    main = open_site(screen)
    latest, other = main.locator(".yours").all()
    assert is_on_the_first_screen(latest)
    expect(latest).to_contain_text("Only “pillow”")
    expect(other).to_contain_text("Use “second”")
    expect(main.locator(".card")).to_have_count(1)
    latest.get_by_role("link", name="cached").click()
    expect(screen.locator(":target .reason")).to_be_visible()


def test_a_run_in_which_nothing_works_has_a_page(screen):
    store_own(broken=0)
    expect(open_site(screen).locator(".failure .answer")).to_contain_text("No answer")


def stream(make=None, **options):
    samples = Samples(make) if make else Samples()
    return lambda: DataLoader(Stream(samples, **options), 8, num_workers=2)


ACCOUNTS = {
    "each comes exactly once. An epoch has 9 steps. The order is new in each epoch, and batches "
    "are as mixed as a full shuffle's": loader(),
    "6 are left out by drop_last": loader(drop_last=True),
    "The order is the same in each epoch, and a batch of 8 is worth 1.0": loader(shuffle=False),
    "30 are never read": loader(sampler=range(40)),
    "as sampling with replacement": loader(sampler=WeightedRandomSampler([1] * COUNT, COUNT)),
    "Of the 70 samples of an epoch, each comes exactly once. Whether any are missing is not "
    "known": stream(),
    "Nothing tells its samples apart": loader(lambda _: {}),
    "was not counted": stream(lambda _: torch.rand(3)),
}


@pytest.mark.parametrize("expected", ACCOUNTS, ids=range(len(ACCOUNTS)))
def test_one_process_gets_the_account_of_its_epoch(expected):
    record = recorded(ACCOUNTS[expected])
    assert expected in account_of(record, None if record.stream_workers else COUNT)
