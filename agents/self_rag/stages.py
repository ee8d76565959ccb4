"""Self-RAG's training: the critic, its test, the annotation, and the generator."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, cast

from pydantic import PositiveInt, TypeAdapter

from imrag.data.splits import fingerprint, training_examples
from imrag.errors import ConfigError, ModelError
from imrag.evaluation.results import read_lines
from imrag.runtime.chunks import in_chunks
from imrag.runtime.files import write_jsonl
from imrag.stage import Parts
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.types import Example

from .agreement import agreement, agreement_table
from .annotation import Annotator, Draft
from .critic import Critic, Teacher
from .generator import Generator
from .labelled_outputs import LabelAnnotator
from .outlines import Outline, outlines
from .rules import Labelled, labelled_cases
from .tokens import GROUPS, VOCABULARY
from .transcript import Output

_CHUNK = 64
_JUDGED_AT_ONCE = 16
# As deep as the agent looks by default, so that the negatives are those that it meets.
_DEPTH = 5
_ANNOTATIONS = "annotations.jsonl"


def _search_inputs(parts: Parts, examples: Sequence[Example]) -> dict[str, Any]:
    return {"retriever": parts.config["retriever"], "corpus": parts.corpus.hash, "examples": fingerprint(examples)}


def _critic_inputs(parts: Parts, stage: str) -> dict[str, Any]:
    if "critic" not in parts.products:
        raise ConfigError(f"stages.{stage} needs the critic; enable stages.critic, or disable stages.{stage}")
    return {"critic": {key: parts.config["stages"]["critic"][key] for key in ("model", "lora_rank")}}


def _cases(parts: Parts, examples: Sequence[Example]) -> list[Labelled]:
    retriever = parts.retriever
    planned = outlines(examples, retriever, depth=_DEPTH, seed=parts.seed)
    return labelled_cases(planned, retriever, depth=_DEPTH, seed=parts.seed)


@dataclass(frozen=True, kw_only=True)
class TrainCritic(Schedule):
    trains: ClassVar[str] = "critic"

    model: str
    lora_rank: PositiveInt | None = None
    max_prompt_tokens: PositiveInt = 288
    teacher: str | None = None
    cases: dict[Literal["retrieve", "isrel", "issup", "isuse"], PositiveInt | None] | None = None

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        examples = training_examples(parts.data, with_gold_text=True)
        model = parts.models.extended_language_model(self.model, self.lora_rank, VOCABULARY)
        critic = Critic(model=model, max_prompt_tokens=self.max_prompt_tokens, batch_size=_JUDGED_AT_ONCE)
        parts.products["critic"] = critic
        return _search_inputs(parts, examples) | {"critic": {"model": self.model}, "teacher": {"model": self.teacher}}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        critic, everything = parts.products["critic"], _cases(parts, parts.data.train)
        limits: dict[Any, int | None] = self.cases or {}
        taught = [
            pair
            for group in GROUPS
            for pair in [p for p in everything if p[0].group is group][: limits.get(group.name)]
        ]
        cases, tokens = [case for case, _ in taught], [token for _, token in taught]
        if self.teacher is not None:
            model = parts.models.frozen_language_model(self.teacher)
            teacher = Teacher(model=model, max_prompt_tokens=self.max_prompt_tokens, batch_size=_JUDGED_AT_ONCE // 4)
            tokens = list(in_chunks(cases, teacher.judge, size=_CHUNK, folder=work / "labels", label="Teacher"))
        pairs = [(critic.prompt(case), critic.token_ids([token])) for case, token in zip(cases, tokens, strict=True)]
        loss = fine_tune(critic.model, pairs, Training("Critic", self, parts.seed, out, work))
        return {"examples": len(pairs), "labels": Counter(tokens), "loss": loss}


@dataclass(frozen=True, kw_only=True)
class TestCritic:
    """Tests the critic against the rules' tokens, on questions that it was not trained on."""

    trains: ClassVar[None] = None

    split: Literal["eval", "validation"] = "eval"

    def _examples(self, parts: Parts) -> list[Example]:
        examples = parts.data.eval if self.split == "eval" else parts.data.validation
        return [e for e in examples if e.labels and e.labels.gold and len(e.labels.gold) == len(e.labels.keys)]

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        examples = self._examples(parts)
        return _search_inputs(parts, examples) | _critic_inputs(parts, "critic_test") if examples else None

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        labelled = _cases(parts, self._examples(parts))
        critic, cases = parts.products["critic"], [case for case, _ in labelled]
        judged = in_chunks(cases, critic.probabilities, size=256, folder=work, label="Critic's test")
        figures = agreement(labelled, list(judged))
        return {"groups": figures, "tables": [asdict(agreement_table(figures))]}


@dataclass(frozen=True, kw_only=True)
class Annotate:
    trains: ClassVar[None] = None
    makes: ClassVar[str] = "annotations"

    questions: PositiveInt | None = None
    passages: PositiveInt = 3

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        examples = training_examples(parts.data, with_gold_text=True)[: self.questions]
        return _search_inputs(parts, examples) | _critic_inputs(parts, "annotation")

    def _annotator(self, parts: Parts) -> Callable[[Sequence[Outline]], list[Output]]:
        annotator = Annotator(
            critic=parts.products["critic"],
            retriever=parts.retriever,
            depth=self.passages,
            variant_depth=_DEPTH,
            seed=parts.seed,
        )
        return lambda planned: annotator.annotate(
            [Draft(question=o.question, sentences=[turn.text for turn in o.output]) for o in planned]
        )

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        annotator = self._annotator(parts)

        def annotate(chunk: Sequence[Example]) -> list[Any]:
            return list(map(asdict, annotator(outlines(chunk, parts.retriever, depth=_DEPTH, seed=parts.seed))))

        examples = parts.data.train[: self.questions]
        rows = list(in_chunks(examples, annotate, size=_CHUNK, folder=work, label="Annotation"))
        write_jsonl(out / _ANNOTATIONS, rows)
        return {"outputs": len(rows)}


@dataclass(frozen=True, kw_only=True)
class AnnotateFromLabels(Annotate):
    """Where every question has gold passages, a critic could only add its errors to what the labels say."""

    passages: PositiveInt = 10
    negatives: PositiveInt = 2

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        return _search_inputs(parts, training_examples(parts.data, with_gold_text=True)[: self.questions])

    def _annotator(self, parts: Parts) -> Callable[[Sequence[Outline]], list[Output]]:
        rules = LabelAnnotator(
            retriever=parts.retriever, depth=self.passages, negatives=self.negatives, seed=parts.seed
        )
        return lambda planned: [output for outline in planned for output in rules.annotate(outline)]


@dataclass(frozen=True, kw_only=True)
class TrainGenerator(Schedule):
    trains: ClassVar[str] = "answerer"

    from_critic: bool = True

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not isinstance(parts.answerer, Generator):
            raise ConfigError("stages.generator needs a generator with reflection tokens: answerer=self_rag")
        if "annotations" not in parts.products:
            raise ConfigError("stages.generator needs annotations; enable stages.annotation")
        inputs = {"annotations": True, "answerer": parts.config["answerer"]}
        if not self.from_critic:
            return inputs
        critic = _critic_inputs(parts, "generator")
        if any(parts.config["answerer"].get(key) != value for key, value in critic["critic"].items()):
            raise ConfigError(
                "stages.generator.from_critic needs the critic and the answerer to share model and lora_rank; "
                "set it to false"
            )
        return inputs | critic

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        generator = cast(Generator, parts.answerer)
        if self.from_critic:
            generator.model.assign(parts.products["critic"].model.weights())
        outputs = read_lines(parts.products["annotations"] / _ANNOTATIONS, TypeAdapter(Output).validate_python)
        sequences = [ids for output in outputs for ids in generator.transcript.sequences(output)]
        sizes = [sum(map(len, ids)) for ids in sequences]
        if not generator.model.can_read(max(sizes), 0):
            raise ModelError(
                f"an output of {max(sizes)} tokens exceeds the {generator.model.max_positions} positions of "
                f"{generator.model.name}; lower answerer.max_passage_tokens"
            )
        # Padding a lone token to a sentence's length wastes time, and its share of the loss would vanish.
        kinds = [len(ids[-1]) > 16 for ids in sequences]
        loss = fine_tune(generator.model, sequences, Training("Generator", self, parts.seed, out, work), kinds)
        return {"examples": len(sequences), "tokens": sum(sizes), "loss": loss}
