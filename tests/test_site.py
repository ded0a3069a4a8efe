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
from support import ROOT, cli, sets

from loaderbench.common.errors import UserError
from loaderbench.site.build import MARKER, build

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


DARK, LIGHT = "rgb(17, 21, 26)", "rgb(251, 251, 249)"


@pytest.fixture(params=[(1280, "light"), (1280, "dark"), (375, "light"), (375, "dark")], ids=str)
def screen(request, page):
    width, scheme = request.param
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert colour == (DARK if scheme == "dark" else LIGHT)


def test_every_page_opens_on_a_phone_in_the_dark(page, site):
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{site}/index.html")
    links = page.locator(".card h2 a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) >= 13
    others = ("history-text", "advice", "commits", "doc-README", "doc-doctor")
    for url in [page.url, *links, *(f"{site}/{name}.html" for name in others)]:
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, url
        for chart in page.locator(".chart:visible").all():
            expect(chart.locator(".point").first).to_be_attached()
        for heading in page.locator("th:visible", has_text="Peak MiB").all():
            assert heading.bounding_box()["x"] + heading.bounding_box()["width"] <= 375, url


def test_the_front_page_leads_with_own_loaders_and_its_links_lead_somewhere(page, site):
    page.goto(f"{site}/index.html")
    expect(page.locator("main h2").first).to_have_text("Compare your own loaders")
    for finding in page.locator(".findings li").all():
        expect(finding).to_contain_text(re.compile(r"Measured on .+ with \d+ cores"))
    expect(page.locator(".findings")).to_contain_text("NumPy 1.22")
    expect(page.locator(".findings")).to_contain_text("less RAM")
    expect(page.locator(".not-run")).to_have_count(1)
    for name in ("index", "doc-README"):
        page.goto(f"{site}/{name}.html")
        targets = page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
        for target in {url.partition("#")[0] for url in targets if url.startswith(site)}:
            assert page.request.head(target).ok, target


def downloaded(holder, kind):
    with holder.page.expect_download() as download:
        holder.get_by_role("link", name=kind).press("Enter")
    text = Path(download.value.path()).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines())) if kind == "CSV" else json.loads(text)["rows"]


def test_a_shared_address_and_its_download_have_the_rows_shown_in_their_order(screen, fixed_site):
    screen.goto(f"{fixed_site}/comparison-text.html")
    screen.get_by_label("Size").select_option("quick")
    for presses, order in [(1, ["manual", "loadtxt"]), (2, ["loadtxt", "manual"])]:
        screen.locator("table:visible").get_by_role("button", name="Ratio").press("Enter")
        screen.goto(screen.url)
        assert ("descending" in screen.url) == (presses == 2)
        expect(screen.locator("table:visible tbody th span")).to_contain_text(order)
        for kind in ("CSV", "JSON"):
            rows = downloaded(screen.locator("main"), kind)
            assert [(row["strategy"], row["run"]) for row in rows] == [
                (strategy, "day1-quick-2.4.6") for strategy in order
            ]
    assert len(downloaded(screen.locator("nav"), "CSV")) == 4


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
    screen.locator("[name=items]").fill("8'; $(touch x)")
    assert "--items=8'; $(touch x)" in shlex.split(command.inner_text())


def test_filters_live_in_the_url_and_follow_links(page, fixed_site):
    page.goto(f"{fixed_site}/index.html")
    card = page.locator(".card", has_text="load text")
    expect(card.locator(".answer:visible")).to_contain_text("Keep the usual “np.loadtxt”")
    old = page.locator("option", has_text="NumPy 1.22").inner_text()
    page.get_by_label("Version").select_option(old)
    assert "NumPy+1.22" in page.url
    expect(card.locator(".answer:visible")).to_contain_text(
        "parser” with num_workers=0. It is 2.40×"
    )
    page.get_by_label("Size").select_option("standard")
    expect(card).to_contain_text("No stored run matches", use_inner_text=True)
    page.go_back()
    card.locator("h2 a").click()
    page.reload()
    expect(page.get_by_label("Version", exact=False).first).to_have_value(old)
    expect(page.locator("[data-view]:visible")).to_contain_text("numpy 1.22")


def test_table_sorts_and_the_recipe_is_copied_by_keyboard(page, fixed_site):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{fixed_site}/comparison-metadata.html")
    table = page.locator("table:visible").first
    table.get_by_role("button", name="Peak MiB").press("Enter")
    expect(table.locator("td:nth-child(5)")).to_have_text(["320", "450", "700", "1,200"])
    legend = page.locator(".chart:visible").first.locator(".legendtext", has_text="(ceiling)")
    expect(legend).to_have_text([re.compile(r"\(ceiling\)$")])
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
def test_asvs_plot_draws_a_bar_for_each_case(page, site, name):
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
    ("data", "machine", "samples"),
    [
        ("metadata", "64 cores, 512 GiB, 8 GPUs", "10 million"),
        ("text, large", "2 cores, 8 GiB", "10,000"),
        ("train-images", "16 cores, 64 GiB, 1 GPU", "1 million"),
        ("multimodal, cold cache", "4 cores, 16 GiB, 1 GPU", "1 million"),
    ],
)
def test_the_form_and_its_command_agree(page, site, data, machine, samples):
    page.goto(f"{site}/advice.html")
    for name, value in {"data": data, "computer": machine, "samples": samples}.items():
        page.locator(f"[name={name}]").select_option(value)
    page.reload()
    command = shlex.split(page.locator("#advice code").inner_text())
    assert command[2] == data.partition(",")[0]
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
                assert "<b>bold" in "".join(page.locator(".legendtext").all_text_contents())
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
