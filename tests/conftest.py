import gc
import os
import signal

import downloads
import pytest
from judge_server import JudgeServer
from running import EXAMPLE, ROOT

from ps_tools.papers.render import Rendering, render_record

# Models come from the cache that `make test` fills. One thread each, since the tests run side by side.
os.environ |= {"HF_HUB_CACHE": downloads.CACHE, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
# A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
def server():
    with JudgeServer() as running:
        yield running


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
