"""IM-RAG's loop around a policy that holds a conversation, and gives the answer itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import PositiveInt

from imrag.errors import ConfigError
from imrag.protocols import Answering
from imrag.reasoner.conversation import Conversation
from imrag.retrieval.search_loop import SearchLoop
from imrag.types import Monologue, Question


@dataclass(kw_only=True)
class ConversationAgent(SearchLoop):
    """One model searches and answers. Its other keys are under `questioner`."""

    questioner: Any
    model: str = Conversation.model
    url: str | None = None
    keep: PositiveInt = 3
    answerer: Answering | None = field(default=None, init=False)
    learned_stopping: bool = field(default=True, init=False)
    writes_first_query: bool = field(default=True, init=False)
    acts_at_cap: bool = field(default=True, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.questioner, Conversation):
            raise ConfigError("this agent brings its own Questioner; choose no other, nor a recipe that does")
        if (self.questioner.model, self.questioner.url) != (self.model, self.url):
            raise ConfigError("name this agent's model with agent.model and agent.url, not under questioner")

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        return self.search(self.questioner, self.start(questions))
