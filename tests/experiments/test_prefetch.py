import os
import socket

import pytest

from helpers import imrag, load
from imrag.models.identity import needed

pytestmark = pytest.mark.slow

AGENT = ["agent=rag", "answerer=none", "refiner=cross_encoder", "reward=none"]
DATA = ["data=encyclopedia", "data.train_size=10", "data.eval_size=3"]


def test_after_prefetch_a_run_needs_no_network(tmp_path):
    online = os.environ | {"HF_HOME": str(tmp_path / "home"), "HF_HUB_CACHE": str(tmp_path / "home/hub")}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = online | {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert "unreachable" in imrag("prefetch", *AGENT, *DATA, env=offline).stderr.splitlines()[-1]
        assert imrag("prefetch", *AGENT, *DATA, env=online).returncode == 0
        result = imrag("eval", *AGENT, *DATA, "out=run", env=offline)
    assert result.returncode == 0, result.stderr
    assert load(tmp_path / "run/metrics.json")["n"] == 3
    assert [path.name for path in tmp_path.glob("home/hub/models--*")] == [
        "models--cross-encoder--ms-marco-MiniLM-L6-v2"
    ]


def test_weights_are_fetched_in_one_format():
    wanted = ["config.json", "model.safetensors", "2_Dense/pytorch_model.bin"]
    assert needed([*wanted, "pytorch_model.bin", "tf_model.h5", "onnx/config.json"]) == wanted
