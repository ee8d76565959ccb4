"""A served model that writes what a test tells it to."""

from contextlib import contextmanager

from helpers import answering
from imrag.models.generator import TextGenerator


@contextmanager
def writing(models, reply):
    """Yields a writer whose server answers `reply(prompt)`, or fails where that is None, and the prompts so far."""
    prompts = []

    def complete(_, body, __):
        if body is None:
            return 404, {}
        prompts.append(prompt := body["messages"][0]["content"])
        text = reply(prompt)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return (500, {}) if text is None else (200, {"choices": [choice]})

    with answering(complete) as url:
        yield TextGenerator(models=models, model="any", url=f"{url}/v1", retries=0, concurrency=1), prompts
