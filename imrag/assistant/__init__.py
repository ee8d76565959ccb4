"""An agent that is ready for a person's questions: what `imrag.load` returns, and what `ask` and `serve` use."""

from imrag.assistant.answer import Answer, Citation
from imrag.assistant.asking import Assistant

__all__ = ["Answer", "Assistant", "Citation"]
