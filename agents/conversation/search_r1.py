"""Search-R1's protocol (Jin et al., 2025): <think>, <search>, <information> and <answer>."""

from dataclasses import dataclass

from imrag.models.chat import Messages, Reply
from imrag.models.prompts import Show
from imrag.models.tokenizer import BODY
from imrag.protocols import Action
from imrag.reasoner.conversation import Conversation
from imrag.reasoner.search_r1_tags import STOP_STRINGS, as_text, read_action
from imrag.types import Round


@dataclass(kw_only=True, eq=False)
class SearchR1(Conversation):
    """A local model writes one long turn, as Search-R1 trains it. A server gets each round's passages as the user's."""

    stop_strings = STOP_STRINGS

    instructions: str = (
        "Reason inside <think> and </think> before each step. To look something up, write <search> query </search>, "
        "and the results follow between <information> and </information>. Search as often as you need. "
        "Then give a short answer with no explanation, as in <answer> Bergen </answer>."
    )

    def template_between_turns(self) -> str:
        return f"\n\n<information>{BODY}</information>\n\n"

    def observation(self, round_: Round, show: Show) -> str:
        lines = (
            f'Doc {number}(Title: "{passage.heading}") {show(passage)[len(passage.heading) + 2 :]}\n'
            for number, passage in enumerate(round_.kept, 1)
        )
        return as_text("".join(lines))

    def messages(self, round_: Round, number: int, observation: str) -> Messages:
        return [
            {"role": "assistant", "content": self.write(Action(query=round_.query, thought=round_.thought))},
            {"role": "user", "content": f"<information>{observation}</information>"},
        ]

    def read(self, reply: Reply) -> Action:
        return read_action(reply.text, cut=reply.cut)

    def write(self, action: Action) -> str:
        tag, content = ("answer", action.answer or "") if action.query is None else ("search", action.query)
        return f"<think>{as_text(action.thought)}</think>\n<{tag}> {as_text(content)} </{tag}>"
