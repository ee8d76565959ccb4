"""The inference engines' sides. They run in the peers' environment, without imrag."""

from importlib import import_module
from pathlib import Path
from typing import Any

from .meter import peak_gb, seconds, serve_job


def convert(job: dict[str, Any]) -> dict[str, Any]:
    """Runs in a process of its own, so that it counts in no side's time or memory."""
    names = ("torch", "transformers", "ctranslate2.converters", "onnxruntime.quantization")
    torch, transformers, converters, quantization = map(import_module, names)
    folder = Path(job["folder"])
    converter = converters.TransformersConverter(job["answerer"], trust_remote_code=False)
    # Its own call passes an argument that the old TRL's `transformers` does not know.
    converter.load_model = lambda family, name, **_: family.from_pretrained(name, trust_remote_code=False)
    converter.convert(str(folder / "answerer"))
    reranker = transformers.AutoModelForSequenceClassification.from_pretrained(job["reranker"], trust_remote_code=False)
    inputs = ["input_ids", "attention_mask", "token_type_ids"]
    axes = {name: {0: "batch", 1: "length"} for name in inputs}
    example = tuple(torch.ones(2, 8, dtype=torch.long) for _ in inputs)
    torch.onnx.export(reranker, example, folder / "fp32.onnx", input_names=inputs, dynamic_axes=axes, dynamo=False)
    quantization.quantize_dynamic(folder / "fp32.onnx", folder / "int8.onnx", per_channel=True, reduce_range=True)
    return {}


def ctranslate2(job: dict[str, Any]) -> dict[str, Any]:
    """Each core has a copy of the model to itself, which is its fastest shape."""
    threads = {"inter_threads": job["threads"], "intra_threads": 1}
    path = str(Path(job["folder"]) / "answerer")
    translator, results = import_module("ctranslate2").Translator(path, compute_type="int8", **threads), []
    settings = {"beam_size": 1, "max_batch_size": job["batch_size"], "max_decoding_length": job["new_tokens"]}
    spent = seconds(lambda: results.extend(translator.translate_batch(job["tokens"], **settings)))
    return {"seconds": spent, "peak_gb": peak_gb(), "answers": [result.hypotheses[0] for result in results]}


def onnxruntime(job: dict[str, Any]) -> dict[str, Any]:
    """It takes one scale for a whole batch's activations, so it reads one pair at a time, which also pads none."""
    runtime, numpy = map(import_module, ("onnxruntime", "numpy"))
    options = runtime.SessionOptions()
    options.intra_op_num_threads = job["threads"]
    session = runtime.InferenceSession(str(Path(job["folder"]) / "int8.onnx"), options)
    feeds = [{name: numpy.array([ids]) for name, ids in row.items()} for row in job["rows"]]
    return {"seconds": seconds(lambda: [session.run(None, feed) for feed in feeds]), "peak_gb": peak_gb()}


if __name__ == "__main__":
    serve_job(lambda job: globals()[job["task"]](job))
