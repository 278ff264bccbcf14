import pytest
from running import ROOT


@pytest.fixture
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real papers are not in ../shared/data")
    return folder
