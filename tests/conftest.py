import gc
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
STARTUP = str(Path(__file__).with_name("startup"))

# A forked worker must not collect what earlier tests left behind: garbage that owns threads would
# wait for them forever, in a test that has nothing to do with it.
os.register_at_fork(after_in_child=gc.freeze)


def pytest_addoption(parser):
    help = "run doctor's scripts for real, and rewrite tests/captures"
    parser.addoption("--record-captures", action="store_true", help=help)


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker ends alone on one of them."""
    items.sort(key=lambda item: item.path.name not in ("test_environments.py", "test_faults.py"))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with a cache of its own."""
    for name in [name for name in os.environ if name.startswith("LOADERBENCH_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOADERBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", STARTUP, prepend=os.pathsep)
    monkeypatch.setenv("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")  # it reads every package's metadata
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def faulty(monkeypatch, empty_folder):
    """Adds the strategies of tests/faulty."""
    monkeypatch.setenv("LOADERBENCH_STRATEGIES", "faulty")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    names = ["chromium", "chromium-browser", "google-chrome"]
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not os.path.exists(path) and not os.environ.get("CI"):
            pytest.skip("needs Chromium: install it, or run `playwright install chromium`")
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def page(browser):
    """A page that reaches only this machine, and fails the test on any console error."""
    errors = []

    def only_local(route):
        if urlsplit(route.request.url).hostname in (None, "127.0.0.1"):
            route.continue_()
        else:
            errors.append(f"asked the network for {route.request.url}")
            route.abort()

    with browser.new_context() as context:
        context.route("**/*", only_local)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: m.type == "error" and errors.append(f"{m.text} {m.location}"))
        yield page
    assert errors == []


@pytest.fixture(params=[(1280, 800, "light"), (375, 700, "dark")], ids=["desktop", "phone"])
def screen(request, page):
    """A page of each size, which must end no wider than its screen."""
    width, height, scheme = request.param
    page.set_viewport_size({"width": width, "height": height})
    page.emulate_media(color_scheme=scheme)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert colour == {"dark": "rgb(17, 21, 26)", "light": "rgb(251, 251, 249)"}[scheme]
