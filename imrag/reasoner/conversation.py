"""A policy that searches and answers within one growing conversation, as Search-R1 and tool-calling models do."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

from pydantic import PositiveInt

from imrag.errors import ConfigError, ModelError
from imrag.models.chat import Messages, Reply
from imrag.models.language_model import Ids
from imrag.models.prompts import Prompt, Request, Show, fit_characters, trimming
from imrag.models.stream import PrefixCache
from imrag.models.thinking import is_thinking, split_thinking
from imrag.models.tokenizer import BODY
from imrag.protocols import Action
from imrag.reasoner.actions import filled
from imrag.reasoner.questioner import Demonstration, Questioner, notes_so_far
from imrag.types import Monologue, Round, Transition

_STOP_TOKENS = 12


@dataclass(kw_only=True, eq=False)
class Conversation(Questioner):
    """Each prompt is the last one, the ids that were sampled for it, and the new passages."""

    gives_answers = True
    stop_strings: ClassVar[tuple[str, ...]] = ()
    request_fields: ClassVar[dict[str, Any]] = {}
    """The protocol adds these to a chat template's options, and to a server's request."""

    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    instructions: str = ""
    """The text before the question."""
    max_prompt_tokens: PositiveInt = 512
    """The budget for one round's passages."""
    max_new_tokens: PositiveInt = 512
    batch_size: PositiveInt = 32
    _prefixes: PrefixCache = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.server is None:
            if self.language_model.encoder_decoder:
                raise ConfigError(f"a conversation needs a decoder-only model, and {self.model} is an encoder-decoder")
            tokenizer = self.language_model.tokenizer
            opening = f"{tokenizer.inner.bos_token or ''}{BODY}\n"
            if tokenizer.is_chat:
                opening = tokenizer.chat({"role": "user", "content": BODY}, **self.request_fields)
            self._opening = opening.split(BODY)
            self._between = self.template_between_turns().split(BODY)

    @abstractmethod
    def template_between_turns(self) -> str:
        """Returns what stands between two turns of a local model, with `BODY` for the passages."""

    @abstractmethod
    def observation(self, round_: Round, show: Show) -> str: ...

    @abstractmethod
    def messages(self, round_: Round, number: int, observation: str) -> Messages:
        """Returns a round as a server gets it."""

    @abstractmethod
    def read(self, reply: Reply) -> Action:
        """Parses what the model said after its thinking."""

    @abstractmethod
    def write(self, action: Action) -> str:
        """Writes an action as `read` parses it."""

    def format(self, action: Action, monologue: Monologue) -> str:
        query = action.query and filled(action.query, notes_so_far(monologue, action))
        return self.write(replace(action, query=query, thought=action.note or action.thought))

    def target(self, text: str) -> Ids:
        tokenizer = self.language_model.tokenizer
        ids = tokenizer.markup(text.removeprefix("<think>") if is_thinking(self._opening[1]) else text)
        return tuple(ids) if text.endswith(self.stop_strings) else (*ids, tokenizer.end_id)

    def render(self, monologue: Monologue, show: Show) -> str:
        return self.prompt(monologue).text

    def prompt(self, monologue: Monologue) -> Prompt:
        """A round without ids, as one that was read back from a file, is written out again."""
        rounds, ids, trimmed = monologue.rounds, self._framed(self._opening, self._asking(monologue)), False
        sampled = [n for n, round_ in enumerate(rounds) if round_.transition and round_.transition.action_ids]
        for round_ in rounds[sampled[-1] if sampled else 0 :]:
            if (last := round_.transition) and last.action_ids:
                ids = last.prompt_ids + last.action_ids
            else:
                ids += self.target(self.write(Action(query=round_.query, thought=round_.thought)))
            seen, trimmed = self._observed(round_)
            ids += seen
        if not self.language_model.can_read(len(ids), self.max_new_tokens):
            raise ModelError(
                f"the conversation on question {monologue.question.id} is too long for {self.model}; "
                "lower questioner.max_prompt_tokens or agent.max_rounds"
            )
        return Prompt(text=self.language_model.tokenizer.inner.decode(ids), ids=ids, trimmed=trimmed)

    def training_examples(self, steps: Demonstration) -> list[Sequence[Sequence[int]]]:
        """Returns the conversation as one example, in which only the model's own turns are taught."""
        parts: list[Sequence[int]] = []
        for state, action in {len(state.rounds): (state, action) for state, action in steps}.values():
            parts.append(self._observed(state.rounds[-1])[0] if parts else self.prompt(state).ids)
            parts.append(self.target(self.format(action, state)))
        return [parts]

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        replies = (self._local_replies if self.server is None else self._served_replies)(monologues, temperature)
        actions = []
        for monologue, reply in zip(monologues, replies, strict=True):
            monologue.usage.count(reply.read, reply.written, trimmed=reply.trimmed)
            action = self.read(reply)
            # A conversation that ends without an answer has given a wrong one.
            actions.append(
                replace(action, answer=action.answer or "", thought=reply.thought, transition=reply.transition)
            )
        return actions

    def _asking(self, monologue: Monologue) -> str:
        return f"{self.instructions} Question: {monologue.question.text}".lstrip()

    def _framed(self, frame: Sequence[str], text: str) -> Ids:
        tokenizer = self.language_model.tokenizer
        return (*tokenizer.markup(frame[0]), *tokenizer.encode(text), *tokenizer.markup(frame[1]))

    def _observed(self, round_: Round) -> tuple[Ids, bool]:
        render, encode = partial(self.observation, round_), self.language_model.tokenizer.encode
        trimmed = bool(round_.kept) and len(encode(render(str))) > self.max_prompt_tokens
        show = trimming(render, round_.kept, lambda text: len(encode(text)), self.max_prompt_tokens) if trimmed else str
        return self._framed(self._between, render(show)), trimmed

    def _local_replies(self, monologues: Sequence[Monologue], temperature: float) -> list[Reply]:
        model, prompts = self.language_model, [self.prompt(monologue) for monologue in monologues]
        # What the last turns left is all that these can go on from, and new conversations may meet new weights.
        last = {t.prompt_ids + t.action_ids[:-1] for m in monologues for r in m.rounds[-1:] if (t := r.transition)}
        self._prefixes = {ids: states for ids, states in self._prefixes.items() if ids in last}
        opened = "<think>" if is_thinking((self._between if monologues[0].rounds else self._opening)[1]) else ""

        def split(ids: Sequence[int]) -> tuple[str, str]:
            return split_thinking(opened + model.tokenizer.inner.decode([n for n in ids if n not in model.end_ids]))

        def stop(ids: Sequence[int]) -> bool:
            tail = model.tokenizer.inner.decode(ids[-_STOP_TOKENS:])
            return any(string in tail and string in split(ids)[1] for string in self.stop_strings)

        def reply(prompt: Prompt, transition: Transition) -> Reply:
            (thought, text), ids = split(transition.action_ids), transition.action_ids
            sizes: dict[str, Any] = {"read": len(prompt.ids), "written": len(ids)}
            cut = ids[-1] not in model.end_ids and not stop(ids)
            return Reply(text=text, thought=thought, **sizes, trimmed=prompt.trimmed, cut=cut, transition=transition)

        asked = [prompt.ids for prompt in prompts]
        written = self.decode(asked, temperature, self.max_new_tokens, stop=stop, prefixes=self._prefixes)
        return list(map(reply, prompts, written))

    def _served_replies(self, monologues: Sequence[Monologue], temperature: float) -> list[Reply]:
        assert self.server is not None
        conversations, trimmed = [], []
        for monologue in monologues:
            messages, is_trimmed = [{"role": "user", "content": self._asking(monologue)}], False
            for number, round_ in enumerate(monologue.rounds):
                request = Request(partial(self.observation, round_), round_.kept)
                observation, is_trimmed = fit_characters(request, self.prompt_characters)
                messages += self.messages(round_, number, observation)
            conversations.append(messages)
            trimmed.append(is_trimmed)
        fields = self.request_fields | ({"stop": list(self.stop_strings)} if self.stop_strings else {})
        replies = self.server.replies(conversations, max_tokens=self.max_new_tokens, temperature=temperature, **fields)
        return [replace(reply, trimmed=flag) for reply, flag in zip(replies, trimmed, strict=True)]
