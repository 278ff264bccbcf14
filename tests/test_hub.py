"""What each download from the hub says when the hub refuses it."""

import pytest
from running import run
from services import Site

pytestmark = pytest.mark.heavy

PAPER = {"id": "a", "title": "Bird song", "abstract": "Birds sing.", "p_accept": 0.5}
DOWNLOADS = {
    "model": ["ps-score", "--model", "someone/closed"],
    "retriever": ["ps-rerank", "--query", "birds", "--retriever", "someone/closed"],
    "corpus": ["ps-fetch", "corpus", "iclr-text"],
}


class ClosedHub(Site):
    def __init__(self, status, code):
        super().__init__()
        self.refusal = status, {"error": "Access is restricted."}, {"X-Error-Code": code}

    def answer(self, path, query, headers):
        return self.refusal


def refusal(download, status, code, cache):
    with ClosedHub(status, code) as hub:
        # PYTHONUTF8 asks for a fresh process, which reads the other variables.
        online = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(cache), "PYTHONUTF8": "1"}
        return run(*DOWNLOADS[download], given=[PAPER], env=online, status=2).stderr


@pytest.mark.parametrize("download", DOWNLOADS)
def test_a_gated_download_asks_for_a_token(download, tmp_path):
    said = refusal(download, 401, "GatedRepo", tmp_path)
    assert "It is gated" in said and "HF_TOKEN" in said and "network" not in said


@pytest.mark.parametrize(("status", "needs_token"), [(401, True), (404, False)])
def test_an_unknown_name_may_be_private_unless_the_hub_denies_that_it_exists(status, needs_token, tmp_path):
    said = refusal("corpus", status, "RepoNotFound", tmp_path)
    assert ("HF_TOKEN" in said) == needs_token and "It is gated" not in said
