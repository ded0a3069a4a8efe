"""The built site, in a real browser with no network."""

import csv
import functools
import json
import math
import re
import shlex
import shutil
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from made_up import case, store
from playwright.sync_api import expect
from stored import best, copy_of_comparison, copy_of_results, rewrite, speed_up
from support import ROOT, cli, is_on_the_first_screen, sets

from loaderbench.cli import parser
from loaderbench.common.errors import UserError
from loaderbench.common.units import parse_bytes, parse_count
from loaderbench.site import manual
from loaderbench.site.build import MARKER, build
from loaderbench.suite import grid

MARKUP = "<img src=x onerror=window.hacked=1></script><b>bold"


@contextmanager
def serving(folder):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def scripts_cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def site(tmp_path_factory, scripts_cache):
    """The address of the project's own site, under a prefix."""
    root = tmp_path_factory.mktemp("served")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOADERBENCH_CACHE", scripts_cache)
        warnings = build(ROOT / "results", root / "some/prefix")
    assert not warnings or not shutil.which("npm")
    with serving(str(root)) as address:
        yield f"{address}/some/prefix"


@pytest.fixture(scope="session")
def fixed_site(tmp_path_factory):
    """A site of made-up runs, which later measurements cannot change."""
    root = tmp_path_factory.mktemp("fixed")
    into = {"folder": root / "results"}
    lines = case("list", 100, 700), case("shared", 90, 450), case("batched", 800, 1200)
    store("metadata", *lines, case("empty", 900, 320), ceilings=["empty"], **into)
    old = case("loadtxt", 100, 400), case("manual", 240, 400)
    store("text", *old, size="quick", numpy="1.22.4", **into)
    for size in ("quick", "standard"):
        store("text", case("loadtxt", 1000, 400), case("manual", 250, 400), size=size, **into)
    build(root / "results", root / "site", download=False)
    with serving(str(root / "site")) as address:
        yield address


def copied_by_keyboard(holder):
    holder.locator("summary").press("Enter")
    holder.get_by_role("button").press("Enter")
    expect(holder.get_by_role("button")).to_have_text("Copied")
    return holder.page.evaluate("navigator.clipboard.readText()")


CUT_OR_OVERPRINTED = """() => {
    const shown = (selector) => [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
    const box = (one) => one.getBoundingClientRect();
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const crowded = (parts) => parts.filter((a) => parts.some((b) => a !== b && meet(box(a), box(b))));
    return [
        ...shown(".scroll, .legend li").filter((one) => one.scrollWidth > one.clientWidth),
        ...shown(".chart text, .legend li, .bars .value").filter((one) => box(one).left < 0 || box(one).right > innerWidth),
        ...shown(".chart").flatMap((chart) => crowded([...chart.querySelectorAll("text, .legend li")])),
        ...shown(".code").flatMap((code) => crowded([...code.children])),
    ].map((one) => one.textContent.slice(0, 60));
}"""  # noqa: E501


def test_every_page_fits_the_screen_and_a_comparison_opens_with_its_answer(screen, site):
    screen.goto(f"{site}/index.html")
    links = screen.locator(".card h3 a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) >= 24
    others = ("history-text", "history-images", "advice", "commits", "doc-README", "doc-doctor")
    for url in [screen.url, *links, *(f"{site}/{name}.html" for name in others)]:
        screen.goto(url)
        width = screen.evaluate("document.documentElement.scrollWidth")
        assert width <= screen.viewport_size["width"], url
        assert screen.evaluate(CUT_OR_OVERPRINTED) == [], url
        if url in links:
            assert is_on_the_first_screen(screen.locator(".answer").first), url
            assert screen.locator(".chart:visible .point").count() > 1, url


@pytest.mark.parametrize(
    ("words", "answer", "said"),
    [
        ("RAM grows with num_workers", "SharedList", "In that case, use “A SharedList” with"),
        ("My GPU waits", "The kit's DataLoader", "The kit is loaderbench.kit"),
        ("JPEGs", "only the crop", "started with GLIBC_TUNABLES=glibc.malloc.hugetlb=1"),
        ("HDF5", "memory map", "A patch is 64×64×64"),
        ("Tokens", "A flat file", "Tokens need no decoding"),
    ],
)
def test_peoples_words_lead_to_an_answer_with_its_reason_code_and_guide(
    screen, site, words, answer, said
):
    screen.goto(f"{site}/index.html")
    way = screen.locator(".ways a", has_text=words)
    assert is_on_the_first_screen(way)
    way.click()
    section = screen.locator("section:visible").first
    expect(section.locator(".answer")).to_contain_text(answer)
    expect(section).to_contain_text(said)
    expect(section.locator(".why")).to_be_visible()
    assert "allocator=" not in section.inner_text()
    assert "pip install ./lite" in section.locator(".recipe code").last.text_content()
    section.get_by_role("link", name="Read the guide").click()
    expect(screen.locator(".doc h1")).to_be_visible()


def test_links_lead_somewhere_and_each_comparison_has_a_guide(page, site):
    page.goto(f"{site}/index.html")
    expect(page.locator(".measured")).to_contain_text(re.compile(r"Measured on .+ with \d+ cores"))
    expect(page.locator(".reversal", has_text="NumPy 1.22")).to_have_count(1)
    expect(page.locator(".not-run")).to_have_count(1)
    for name in ("index", "doc-README"):
        page.goto(f"{site}/{name}.html")
        targets = page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
        for target in {url.partition("#")[0] for url in targets if url.startswith(site)}:
            assert page.request.head(target).ok, target
    for comparison in grid.comparisons().values():
        address, _, anchor = manual.address_of(comparison.guide).partition("#")
        guide = page.request.get(f"{site}/{address}")
        assert comparison.reason and guide.ok, comparison.name
        assert not anchor or f'id="{anchor}"' in guide.text(), comparison.name


def test_the_install_link_gives_the_package_that_has_the_commands_of_the_pages(screen, fixed_site):
    screen.goto(f"{fixed_site}/advice.html")
    screen.get_by_role("link", name="Install", exact=True).click()
    first = screen.locator(".doc pre").first
    assert is_on_the_first_screen(first)
    assert re.match(r"pip install \.\s", first.inner_text())


def test_a_case_has_one_colour_in_the_bars_and_both_charts(screen, site):
    screen.goto(f"{site}/comparison-train-images.html")
    section = screen.locator("section:visible").first
    drawn = section.locator("g[data-series], .key, .bar").evaluate_all(
        """parts => parts.map((part) => [
            part.closest("[data-series]")?.dataset.series
                ?? part.closest("li").querySelector(".name").textContent,
            getComputedStyle(part).color,
        ])"""
    )
    pairs = {(name.replace(",", ""), colour) for name, colour in drawn}
    coloured = {pair for pair in pairs if pair[1] != "rgb(138, 147, 157)"}
    assert len({name for name, _ in pairs}) == len(pairs)
    assert len({colour for _, colour in coloured}) == len(coloured) == 8
    dot = section.locator(".chart .dots .point").last
    dot.hover()
    expect(section.locator(".readout").first).to_contain_text("only the crop, 2 threads: 943")


def test_no_caption_denies_that_a_ceiling_can_be_passed(screen):
    cases = case("loadtxt", 100, 400), case("binary-cache", 7000, 400), case("bare-read", 1000, 300)
    store("text", *cases, ceilings=["bare-read"])
    build(Path("results"), Path("site"), download=False)
    screen.goto(Path("site/comparison-text.html").absolute().as_uri())
    chart = screen.locator(".chart").first
    expect(chart.locator("figcaption")).to_contain_text("converted copy, or avoids that work, can")
    expect(chart.locator(".rings .point")).to_have_count(1)


def downloaded(holder, kind):
    with holder.page.expect_download() as download:
        holder.get_by_role("link", name=kind).press("Enter")
    text = Path(download.value.path()).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines())) if kind == "CSV" else json.loads(text)["rows"]


def test_a_shared_address_and_its_download_have_the_rows_shown_in_their_order(screen, fixed_site):
    screen.goto(f"{fixed_site}/comparison-text.html")
    screen.get_by_text("Choose another run").click()
    screen.get_by_label("Size").select_option("quick")
    for presses, order in [(1, ["manual", "loadtxt"]), (2, ["loadtxt", "manual"])]:
        screen.locator("table:visible").get_by_role("button", name="Ratio").press("Enter")
        screen.goto(screen.url)
        assert ("descending" in screen.url) == (presses == 2)
        expect(screen.locator("table:visible tbody th code")).to_contain_text(order)
        for kind in ("CSV", "JSON"):
            rows = downloaded(screen.locator("main"), kind)
            assert [(row["strategy"], row["run"]) for row in rows] == [
                (strategy, "day1-quick-2.4.6") for strategy in order
            ]
    for kind in ("CSV", "JSON"):
        assert len(downloaded(screen.locator("footer"), kind)) == 10  # all runs, despite the filter


def test_an_answers_code_is_copied_from_the_front_page(screen, fixed_site):
    screen.context.grant_permissions(["clipboard-read", "clipboard-write"])
    screen.goto(f"{fixed_site}/index.html")
    card = screen.locator(".card", has_text="load metadata")
    expect(card.locator(".answer")).to_contain_text("Use “A SharedList” with num_workers=0. RAM")
    recipe = cli("recipe", "metadata", "shared", *sets(workers=0, batch_size=10)).stdout
    assert copied_by_keyboard(card) == recipe


def test_the_form_writes_the_command_for_the_visitors_numbers(screen, fixed_site):
    screen.goto(f"{fixed_site}/advice.html")
    for name, typed in [("ram", "512 MB"), ("items", "8M"), ("item_size", "100")]:
        screen.locator(f"[name={name}]").press_sequentially(typed)
    screen.reload()
    command = screen.locator("#command code")
    assert "and you have 512 MiB" in cli(*shlex.split(command.inner_text())[1:]).stdout
    screen.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button = screen.locator("#command button")
    button.click()
    expect(button).to_have_text("Copied")
    screen.locator("[name=cores]").fill("4")
    assert button.inner_text() == "Copy"


GOOD = {
    "ram": ["16G", "1.5 gb", " 512MiB "],
    "cores": ["4", "1e3"],
    "gpus": ["0"],
    "items": ["8M", "1.5k", "8,000,000", "0.5M", "12"],
    "item_size": ["100", "100 B", "0.5K"],
    "epochs": ["0.5"],
    "step_ms": ["0.5"],
    "batch_size": ["64"],
    "prefetch": ["4"],
}
BAD = {
    "ram": ["lots", "16", "0G", "-1G"],
    "cores": ["0", "2.5", "10001"],
    "gpus": ["-1"],
    "items": ["8'; $(touch x)", "0", "1.5", "1,00", "9999B"],
    "item_size": ["big", "0"],
    "epochs": ["-1"],
    "step_ms": ["0.0001"],
    "batch_size": ["0"],
    "prefetch": ["0"],
}


def test_the_form_writes_no_command_that_advise_refuses(screen, fixed_site):
    screen.goto(f"{fixed_site}/advice.html")
    command = screen.locator("#command code")
    for name, values in BAD.items():
        field = screen.locator(f"[name={name}]")
        for value in values:
            field.fill(value)
            assert screen.locator(f"[name={name}] + .error").inner_text().startswith("Give"), value
            assert not command.is_visible() and not command.text_content(), value
        for value in GOOD[name]:
            field.fill(value)
            assert not screen.locator(f"[name={name}] + .error").inner_text(), value
            options = parser.parse(shlex.split(command.inner_text())[1:])[1]
            assert parse_bytes(options["ram"]) and parse_count(options["items"] or "1"), value
            assert parse_bytes(options["item_size"] or "1", 1), value


def choose(page, **fields):
    for name, value in fields.items():
        page.locator(f"[name={name}]").select_option(value)


def test_captions_fit_and_an_assumed_size_is_named(screen, site):
    screen.goto(f"{site}/advice.html")
    choose(screen, data="A list of paths or captions", samples="10 million")
    expect(screen.get_by_label("Each one has")).to_have_value("100 bytes")
    expect(screen.locator("#advice h2").first).to_contain_text("Use")
    choose(screen, size="1 KiB, as measured")
    screen.reload()
    expect(screen.locator("#advice")).to_contain_text("Nothing fits if an item has 1 KiB")


def test_advice_for_a_cold_cache_is_named_only_where_the_form_has_it(screen, site):
    screen.goto(f"{site}/advice.html")
    kinds = screen.locator("[name=data] option").all_inner_texts()
    assert len(set(kinds)) == len(kinds) and "A list of paths or captions, cold cache" not in kinds
    sent_on, measuring = set(), set()
    for kind in (kind for kind in kinds if "cold" not in kind):
        choose(screen, data=kind, samples="10 million")
        advice = screen.locator("#advice").inner_text()
        if "advice for a cold cache" in advice:
            sent_on.add(f"{kind}, cold cache")
        if "--set cache=cold" in advice:
            measuring.add(kind)
    assert sent_on and sent_on <= set(kinds)
    assert "JPEGs with a random crop" in measuring


def test_filters_live_in_the_url_and_follow_links(page, fixed_site):
    page.goto(f"{fixed_site}/index.html")
    card = page.locator(".card", has_text="load text")
    expect(card.locator(".answer:visible")).to_contain_text("Keep the usual “np.loadtxt”")
    page.get_by_text("Choose another run").click()
    old = page.locator("option", has_text="NumPy 1.22").inner_text()
    page.get_by_label("Version").select_option(old)
    assert "NumPy+1.22" in page.url
    expect(card.locator(".answer:visible")).to_contain_text(
        "parser” with num_workers=0. It is 2.40×"
    )
    page.get_by_label("Size").select_option("standard")
    expect(page.get_by_role("status")).to_contain_text(f"The filter for version {old} is off")
    expect(card.locator(".answer:visible")).to_contain_text("Keep the usual")
    page.go_back()
    card.locator("h3 a").click()
    page.reload()
    expect(page.get_by_label("Version", exact=False).first).to_have_value(old)
    expect(page.locator("[data-view]:visible")).to_contain_text("numpy 1.22")


def test_a_filter_that_is_carried_to_another_page_never_leaves_it_empty(screen, fixed_site):
    screen.goto(f"{fixed_site}/index.html?size=quick")
    card = screen.locator(".card", has_text="load metadata")
    expect(card).to_contain_text("No stored run matches", use_inner_text=True)
    card.locator("h3 a").click()
    expect(screen.get_by_role("status")).to_contain_text("The filter for size quick is off")
    expect(screen.locator(".answer")).to_be_visible()
    assert screen.locator("[name=size]").evaluate("box => box.selectedIndex") == 0
    assert "quick" not in screen.url


def test_table_sorts_and_the_recipe_is_copied_by_keyboard(page, fixed_site):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{fixed_site}/comparison-metadata.html")
    table = page.locator("table:visible").first
    table.get_by_role("button", name="Peak MiB").press("Enter")
    expect(table.locator("td:nth-child(5)")).to_have_text(["320", "450", "700", "1,200"])
    expect(page.locator(".bars .value")).to_have_text(["450 MiB", "700 MiB", "1,200 MiB"])
    source = page.locator("details:not(.recipe)", has_text="A Python list of strings")
    recipe = cli("recipe", "metadata", "list", *sets(workers=0, batch_size=10)).stdout
    assert copied_by_keyboard(source) == recipe


def test_a_comparison_that_never_ran_says_so_once(page, site):
    page.goto(f"{site}/comparison-pinning.html?machine=amd-epyc-2c-24g")
    expect(page.locator(".not-run:visible")).to_contain_text("needs an NVIDIA GPU")
    expect(page.locator("table")).to_have_count(0)


def test_history_shows_loadtxt_overtaking_the_hand_parser(page, fixed_site):
    page.goto(f"{fixed_site}/history-text.html")
    assert "NumPy 1.22" in page.locator(".history li").first.inner_text()
    expect(page.get_by_text("overtook")).to_have_text(
        "“np.loadtxt” with num_workers=0 overtook “A hand parser” with num_workers=0: it ran at "
        "0.42× its speed before, and at 4.00× here."
    )


@pytest.mark.skipif(not shutil.which("npm"), reason="npm supplies the scripts of asv's pages")
def test_asvs_own_pages_work_offline(page, site):
    page.goto(f"{site}/index.html")
    page.get_by_role("link", name="asv's pages").click()
    page.locator('a[href="#text.Text.track_peak_memory"]').first.click()
    expect(page.locator("#main-graph canvas").first).to_be_visible()
    page.wait_for_load_state("networkidle")
    plot, legend = (page.locator(name).bounding_box() for name in ("#main-graph", "#legend table"))
    assert legend["x"] >= plot["x"] + plot["width"]
    assert page.request.get(f"{site}/asv/regressions.json").json()["regressions"] == []
    assert "graph_cache_max_size = 5" not in page.request.get(f"{site}/asv/asv.js").text()
    index = page.request.get(f"{site}/asv/index.json").json()
    page.goto(f"{site}/asv/{index['show_commit_url']}{max(index['revision_to_hash'].values())}")
    expect(page.locator(":target")).to_be_visible()


@pytest.mark.skipif(not shutil.which("npm"), reason="npm supplies the scripts of asv's pages")
@pytest.mark.parametrize("name", ["arrays", "images", "text"])
@pytest.mark.parametrize("width", [1280, 375])
def test_asvs_plot_draws_a_bar_for_each_case(page, site, name, width):
    page.set_viewport_size({"width": width, "height": 800})
    bars = """() => ($("#main-graph").data("plot")?.getData() ?? [])
        .filter((series) => series.bars.show)
        .flatMap(({data, datapoints: {points, pointsize}}) =>
            data.map(([name, value], n) => ({name, value, x: points[n * pointsize]})))
        .filter((bar) => bar.value)"""
    page.goto(f"{site}/asv/index.html#{name}.{name.title()}.track_peak_memory?x-axis=case")
    page.wait_for_function(f"!$.active && ({bars})().length")
    found = page.evaluate(bars)
    assert len({bar["x"] for bar in found if math.isfinite(bar["x"])}) == len(found)
    ran = {trial.label for trial in best(ROOT / "results", name).trials if trial.status == "ok"}
    assert {bar["name"] for bar in found} >= ran


@pytest.mark.parametrize(
    ("data", "workload", "machine", "samples"),
    [
        ("A list of paths or captions", "metadata", "64 cores, 512 GiB, 8 GPUs", "10 million"),
        ("CSV files of 200 rows", "text", "2 cores, 8 GiB", "10,000"),
        ("JPEGs with a random crop", "train-images", "16 cores, 64 GiB, 1 GPU", "1 million"),
        (
            "Images with masks or depth, cold cache",
            "multimodal",
            "4 cores, 16 GiB, 1 GPU",
            "1 million",
        ),
    ],
)
def test_the_form_and_its_command_agree(page, site, data, workload, machine, samples):
    page.goto(f"{site}/advice.html")
    choose(page, data=data, computer=machine, samples=samples)
    page.reload()
    command = shlex.split(page.locator("#advice code").inner_text())
    assert command[2] == workload
    printed = cli(*command[1:], "--json", "out.json").stdout
    answer = [line.strip() for line in printed.split("\n\nFrom ")[0].splitlines()]
    assert page.locator("#advice :is(h2, .card p, .warning)").all_inner_texts() == answer
    assert (
        page.locator("#listing code").text_content()
        == json.loads(Path("out.json").read_text())["code"]
    )


def test_answers_follow_the_results_and_a_new_winner_is_pointed_out(page):
    results = copy_of_comparison("text")
    old = best(results, "text").path
    new = Path(shutil.copytree(old.parent, old.parent.with_name("later"))) / old.name
    rewrite(new, lambda r: "commit" in r and r.update(commit="f" * 40, started="2999-01-01"))
    speed_up(new, "manual", 10_000)
    cli("site", "--no-download")
    page.goto(Path("site/index.html").absolute().as_uri())
    expect(page.locator(".card", has_text="CSV file").locator(".answer").first).to_contain_text(
        "Use “A hand parser”"
    )
    assert "The winner changed here, to “A hand" in Path("site/history-text.html").read_text(
        "utf-8"
    )


def test_markup_and_formulas_stay_text(page, scripts_cache, monkeypatch):
    monkeypatch.setenv("LOADERBENCH_CACHE", scripts_cache)
    results = copy_of_results()
    formula = "=HYPERLINK(1)"
    for path in results.rglob("*.json*"):
        text = path.read_text().replace("amd-epyc-2c-24g", MARKUP).replace("AMD EPYC", MARKUP)
        path.write_text(
            text.replace("binary-cache", MARKUP.replace(" ", "/")).replace("manual", formula)
        )
    cli("site")
    with serving("site") as address:
        for name in ("index", "comparison-text", "history-text", "advice"):
            page.goto(f"{address}/{name}.html")
            assert MARKUP in page.locator("main").inner_text()
            assert page.locator("main img, main b").count() == 0
            if name == "comparison-text":
                assert "<b>bold" in "".join(page.locator(".legend li").all_text_contents())
        if shutil.which("npm"):
            page.goto(f"{address}/asv/index.html#text.Text.track_peak_memory")
            expect(page.locator("#main-graph canvas").first).to_be_visible()
            assert page.evaluate("window.hacked") is None
    with open("site/data/text.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert f"'{formula}" in {row["strategy"] for row in rows}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_building_never_removes_the_users_files():
    results = copy_of_comparison("text")
    Path("site").mkdir()
    Path("site/thesis.txt").write_text("mine")
    assert "holds other files" in cli("site", code=2).stderr
    cli("site", "--out", "public", "--no-download")
    added = [Path("public", name) for name in ("CNAME", "data/mine.csv", "static/logo.svg")]
    for path in added:
        path.write_text("mine")
    damaged = best(results, "text").path
    damaged.write_text("{\n")
    assert str(damaged) in cli("site", "--out", "public", "--no-download").stderr
    assert {path.read_text() for path in [Path("site/thesis.txt"), *added]} == {"mine"}


def test_a_rebuild_removes_its_own_stale_files_and_stops_at_a_name_that_is_taken():
    results, out = Path("results"), Path("site")
    store("text", case("loadtxt", 100, 400))
    build(results, out, download=False)
    shutil.rmtree(results)
    store("metadata", case("list", 100, 400))
    (out / "data/metadata.csv").write_text("mine")
    with pytest.raises(UserError, match=r"metadata\.csv: the site needs this name"):
        build(results, out, download=False)
    (out / "data/metadata.csv").rename(out / "data/mine.csv")
    build(results, out, download=False)
    assert not (out / "data/text.csv").exists()

    (out / MARKER).write_text("\n".join(path.name for path in out.iterdir() if path.name != MARKER))
    build(results, out, download=False)
    assert (out / "data/mine.csv").read_text() == "mine"
