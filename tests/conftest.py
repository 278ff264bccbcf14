import gc
import logging
import os
import signal
from importlib.util import find_spec

import downloads
import pytest
from browsing import browser, page  # noqa: F401
from forking import in_this_process
from judge_server import JudgeServer
from running import EXAMPLE, ROOT
from simulated import entrants

import ps_tools as ps
from ps_tools.papers.render import Rendering, render_record
from ps_tools.progress import log

# Models come from the cache that `make test-all` fills. One thread each, since the tests run side by side.
os.environ |= {"HF_HUB_CACHE": downloads.CACHE, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # for the recipes and examples, which name no device
# A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


# These need more than the base and dev install: torch, llama.cpp, Dask, the services' clients, Chromium or a shell.
HEAVY_FILES = (
    "arxiv cluster embeddings explain fine_tuning gguf grpo language_models openreview prefill published"
    " rank_page recipes report trainer transforms"
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out the tests that need an extra or another program.")


def _is_heavy(path):
    return path.stem.removeprefix("test_") in HEAVY_FILES.split()


def pytest_ignore_collect(collection_path, config):
    return True if _is_heavy(collection_path) and config.getoption("--quick") else None


@pytest.hookimpl(tryfirst=True)  # before -m chooses by these marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        if _is_heavy(item.path):
            item.add_marker("heavy")
    if config.getoption("--quick"):
        items[:] = [item for item in items if not item.get_closest_marker("heavy")]


@pytest.fixture(autouse=True)
def without_workers(request, monkeypatch):
    if not request.node.get_closest_marker("real_workers"):
        monkeypatch.setattr("ps_tools.parallel.mapping._Pool.run", in_this_process)


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through torch and transformers


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep the user's own cache, logs and keys out of the tests."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(home))
    for name in [name for name in os.environ if name.startswith(("OPENROUTER_", "OPENAI_", "OPENREVIEW_", "AWS_"))]:
        monkeypatch.delenv(name)
    # Or boto3 would ask the cloud's metadata address for credentials.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return home


@pytest.fixture
def notes():
    """What the library logs, as it comes."""
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    yield messages
    log.removeHandler(handler)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a fetch would have waited."""
    seconds = []
    for module in ("retries", "sources.arxiv_client", "sources.openreview_client"):
        if module != "sources.openreview_client" or find_spec("openreview"):
            monkeypatch.setattr(f"ps_tools.{module}.wait", lambda time, reason="": seconds.append(time))
    return seconds


@pytest.fixture
def server():
    with JudgeServer() as running:
        yield running


@pytest.fixture
def reply_log(tmp_path):
    return tmp_path / "log.jsonl"


@pytest.fixture
def judge(server, reply_log, monkeypatch, notes):
    monkeypatch.setattr("ps_tools.retries.FIRST_WAIT", 0.001)

    def call(papers=None, name="j", rounds=2, schedule="random", stop_at=None, **terms):
        chat = ps.Chat(name, **{"base_url": server.url, "log": reply_log} | terms)
        records = ps.judge(papers or entrants(12), chat, rounds=rounds, schedule=schedule, stop_at=stop_at)
        return records[0] if chat.dry_run else list(records)

    call.notes = notes
    return call


@pytest.fixture
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real papers are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    import tiny_models

    return tiny_models.write_model(tmp_path_factory.mktemp("text-model"))


@pytest.fixture(scope="session")
def vision_model(tmp_path_factory):
    import tiny_models

    return tiny_models.write_model(tmp_path_factory.mktemp("vision-model"), vision=True)


@pytest.fixture(scope="session")
def rendered_example(tmp_path_factory):
    rendering = Rendering(["pages", "panel"], out_dir=tmp_path_factory.mktemp("rendered"))
    return render_record({"id": "example", "pdf": str(EXAMPLE)}, rendering)
