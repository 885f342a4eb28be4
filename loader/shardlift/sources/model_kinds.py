"""Works out which tasks a model suits, from its config. No I/O.

vLLM decides by the class that an architecture resolves to, and inspection has no vLLM. So this
module goes by the architecture's name, as vLLM does for names that it does not know. It rules a
task out only when the name leaves no doubt, and leaves the rest to the engine's first request.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from shardlift.contract.arguments import EngineArguments
from shardlift.contract.model import Task
from shardlift.contract.model_tasks import POOLING_TASKS
from shardlift.errors import ShardliftError
from shardlift.sources.model_config import Config, text_config

_ANY_TASK: tuple[Task, ...] = get_args(Task)
_SPEECH_ONLY = re.compile(
    r"(Whisper|Canary|CohereAsr|FireRedASR2|FunASR|MingV3ASR|MossTranscribeDiarize)"
    r"ForConditionalGeneration"
)
_SEQUENCE_CLASSIFIER = re.compile(r".*ForSequenceClassification|JinaVLForRanking")
_TOKEN_CLASSIFIER = re.compile(r".*ForTokenClassification")
_LATE_INTERACTION = re.compile(r"(HF_|Ops)?Col[A-Z].*|.*(ForRanking|ForRetrieval)")
_ENCODER = re.compile(r"(?i:.*bert.*|mpnet|gte.*|new|clip|siglip2?)(Model|ForMaskedLM)")
_GENERATOR = re.compile(r".*(ForCausalLM|ForConditionalGeneration|LMHeadModel|ChatModel)")
_HEADLESS = re.compile(
    r"(Llama|Mistral|Qwen\d|Gemma\d(Text)?|.*Bidirectional|.*Embed.*)Model|.*ForTextEncoding"
)
_SIGNS: tuple[tuple[str, Task], ...] = (
    ("ASR|Asr|Transcri", "Transcribe"),
    ("Classification", "Classify"),
    ("Rerank|Ranking", "Rerank"),
    ("Embed|Encoder|[Bb]ert", "Embed"),
)
"""The tasks that parts of an unknown architecture's name suggest. They rule no task out."""
_TAKES_AUDIO = re.compile(r"ASR|Asr|Audio|Speech|Omni|Voxtral|Kimia|audio|speech|whisper|_mel")
_AS_A_CLASSIFIER = (
    " If it answers with a token such as yes or no, as Qwen3-Reranker does, pass --hf-overrides "
    "with a ForSequenceClassification architecture and classifier_from_token."
)
_FOR_GENERATORS: Mapping[Task, str] = {
    "Generate": " To generate with it all the same, pass --runner=generate.",
    "Classify": _AS_A_CLASSIFIER,
    "Rerank": f"{_AS_A_CLASSIFIER} To rank by its embeddings, pass --convert=embed.",
}


class WrongTask(ShardliftError):
    """The model does not suit the requested task. `suitable` is a task that it does suit."""

    def __init__(self, message: str, suitable: Task, reason: str = "WrongTask") -> None:
        super().__init__(message, reason)
        self.suitable = suitable


@dataclass(frozen=True)
class ModelKind:
    """A kind of model, as error messages describe it, and the tasks that it suits."""

    description: str
    tasks: tuple[Task, ...]
    """The tasks that may work, the best first."""
    advice: Mapping[Task, str] = field(default_factory=dict)
    """For other tasks, a hint at the engine arguments that make the model do them."""


def architecture_of(config: Config) -> str:
    names = config.get("architectures")
    return str(names[0])[:128] if isinstance(names, list) and names else ""


def model_kind(config: Config, arguments: EngineArguments, *, has_pooling: bool) -> ModelKind:
    """Returns the kind of model that a config and the engine's arguments make.

    `has_pooling` says that sentence-transformers' modules.json lists a pooling layer.
    """
    name, convert = architecture_of(config), arguments.value("--convert")
    if "--model-class-overrides" in arguments:
        return ModelKind(name, _ANY_TASK)
    if convert == "embed":
        return ModelKind("an embedding model, by --convert", ("Embed", "Rerank"))
    if convert == "classify" or _SEQUENCE_CLASSIFIER.fullmatch(name):
        if _TOKEN_CLASSIFIER.fullmatch(name):
            return ModelKind("a classifier of tokens", ("Classify",))
        return _classifier(config)
    kind = _by_name(name, config)
    if has_pooling and "Embed" in kind.tasks and arguments.value("--runner") != "generate":
        return ModelKind("a sentence-transformers model", ("Embed", "Rerank"), kind.advice)
    return kind


def check_task(uri: str, task: Task, kind: ModelKind, arguments: EngineArguments) -> None:
    if task not in kind.tasks:
        best = kind.tasks[0]
        raise WrongTask(
            f"{uri} is {kind.description}, which does not suit the task {task}. Set the task to "
            f"{best} (model.task, or --task).{kind.advice.get(task, '')}",
            best,
        )
    runner = arguments.value("--runner")
    if runner == ("generate" if task in POOLING_TASKS else "pooling"):
        raise ShardliftError(
            f"--runner={runner} rules out the task {task}. Remove the argument: the task "
            f"({', '.join(kind.tasks)} for this model) chooses the runner.",
            "InvalidArguments",
        )


def _by_name(name: str, config: Config) -> ModelKind:
    if _SPEECH_ONLY.fullmatch(name):
        return ModelKind(f"a speech recognition model ({name})", ("Transcribe",))
    if _TOKEN_CLASSIFIER.fullmatch(name):
        return ModelKind(f"a classifier of tokens ({name})", ("Classify",))
    # vLLM treats a reward model that it does not know as an embedding model.
    if name.endswith(("RewardModel", "ForRewardModeling")):
        return ModelKind(f"a reward model ({name})", ("Classify", "Embed", "Rerank"))
    if _LATE_INTERACTION.fullmatch(name) and not _GENERATOR.fullmatch(name):
        return ModelKind(f"a late-interaction model ({name})", ("Rerank", "Embed"))
    if _ENCODER.fullmatch(name):
        return ModelKind(f"an encoder ({name})", ("Embed", "Rerank"))
    if _GENERATOR.fullmatch(name):
        return _generator(name, config)
    if _HEADLESS.fullmatch(name):  # vLLM lets some of these generate, through tied embeddings
        return ModelKind(f"an embedding model ({name})", ("Embed", "Rerank", "Generate"))
    guesses = [task for sign, task in _SIGNS if re.search(sign, name)]
    return ModelKind(name, tuple(dict.fromkeys([*guesses, *_ANY_TASK])))


def _generator(name: str, config: Config) -> ModelKind:
    """Returns the kind of a generative model.

    Any such model can also embed. Ranking by those vectors is rarely meant, so it needs --convert.
    """
    tasks: tuple[Task, ...] = ("Generate", "Embed")
    parts = [key for key, value in config.items() if value]
    is_known_kind = name.endswith(("CausalLM", "LMHeadModel")) or "vision_config" in parts
    if re.search("ASR|Asr", name):
        tasks = ("Transcribe", *tasks)
    elif _TAKES_AUDIO.search(" ".join([name, *parts])) or not is_known_kind:
        tasks = (*tasks, "Transcribe")
    return ModelKind(f"a generative model ({name})", tasks, _FOR_GENERATORS)


def _classifier(config: Config) -> ModelKind:
    """Returns the kind of a classifier. vLLM reranks only with one that gives a single score."""
    levels = (config, text_config(config))
    if any(level.get("classifier_from_token") for level in levels):
        return ModelKind("a generative model made into a classifier", ("Rerank", "Classify"))
    stated = (_label_count(level) for level in levels)
    labels = next(filter(None, stated), 2)  # transformers saves no labels when there are two
    if labels == 1 or architecture_of(config) == "JinaVLForRanking":
        return ModelKind("a cross-encoder", ("Rerank", "Classify"))
    return ModelKind(f"a classifier with {labels} labels", ("Classify",))


def _label_count(config: Config) -> int:
    match config:
        case {"num_labels": int(count)}:
            return count
        case {"id2label": dict(labels)}:
            return len(labels)
    return 0
