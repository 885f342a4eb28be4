"""Finds a checkpoint among a folder's files, and checks it as far as its headers allow."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path

from shardlift.artifact.header import TensorEntry
from shardlift.artifact.paths import contained
from shardlift.errors import ShardliftError
from shardlift.sources.assembly import INDEX_FILE
from shardlift.sources.distributed import METADATA_FILE, ChunkedTensor, parse_metadata
from shardlift.sources.formats import other_format, refuse_lookalike
from shardlift.sources.identity import identity_of
from shardlift.sources.model_config import Config
from shardlift.sources.snapshot import MAX_LISTING_BYTES, SourceSnapshot
from shardlift.sources.tensors import list_safetensors, name_some

CONFIG_FILE = "config.json"
ADAPTER_CONFIG_FILE = "adapter_config.json"
MODULES_FILE = "modules.json"
_ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")
_PICKLE_INDEX_FILE = "pytorch_model.bin.index.json"
_HEADERS_AT_ONCE = 8
_NUMBERED = re.compile(r"(.*-)(\d{1,5})(-of-(\d{1,6})\.\w+)")
_NOT_THE_MODEL = ("consolidated*", "adapter_*", "optimizer*", "rank-[0-9]*", "model-rank-*")
_USUAL_WEIGHTS = ("model.safetensors", "model-[0-9]*.safetensors", "pytorch_model*.bin", "*.distcp")
_SIDE_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".spm", ".py")
_TEMPLATE_FOLDERS = ("additional_chat_templates", "chat_templates")
_NOT_FOR_SERVING = (
    "*.index.json",
    "*_results.json",
    ADAPTER_CONFIG_FILE,
    "data_config.json",
    "manifest.json",
    "params.json",  # describes the consolidated weights, and vLLM would prefer it to the config
    "trainer_state.json",
)


@dataclass(frozen=True)
class Weights:
    """A checkpoint's weight files, their index file, and the tensors that they hold."""

    files: tuple[str, ...]
    index: str | None = None
    tensors: Mapping[str, TensorEntry] = field(default_factory=dict)
    """The tensors by name. Empty for pytorch_model.bin files, which only the slicer opens."""
    chunked: Mapping[str, ChunkedTensor] | None = None
    """The chunks of a distributed checkpoint, which must be assembled before vLLM can read it."""
    ignored: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The tensors to skip in each file, because the index names another file that has them too."""
    listings: Mapping[str, Mapping[str, TensorEntry]] = field(default_factory=dict)
    """The tensors in each file's header. Empty unless the files are safetensors."""


@dataclass(frozen=True)
class Checkpoint:
    """The files of a source that make up one model, or one LoRA adapter."""

    snapshot: SourceSnapshot
    config: Config
    weights: Weights
    side_files: tuple[str, ...]
    """The config, the tokenizer and whatever else serving needs beside the weights."""

    @property
    def files(self) -> tuple[str, ...]:
        return *self.side_files, *self.weights.files, *filter(None, [self.weights.index])

    @cached_property
    def identity(self) -> str:
        return identity_of(self.snapshot, self.files, self.weights.listings)

    @property
    def weight_bytes(self) -> int:
        return sum(self.snapshot.entries[path].size for path in self.weights.files)

    @property
    def staging_bytes(self) -> int:
        """The disk space that is needed to convert the weights to safetensors."""
        if self.weights.listings:
            return 0
        sizes = [self.snapshot.entries[path].size for path in self.weights.files]
        if not self.weights.chunked:
            return sum(sizes) + max(sizes)
        tensors = sum(tensor.size for tensor in self.weights.tensors.values())
        return tensors + (0 if self.snapshot.is_local else sum(sizes))

    def settings_in(self, path: str) -> Config:
        """Returns the JSON object in one of `side_files`, or an empty one if the file is absent."""
        return self.snapshot.read_json(path) if path in self.side_files else {}


def find_checkpoint(snapshot: SourceSnapshot) -> Checkpoint:
    if CONFIG_FILE not in snapshot.entries:
        raise _no_config(snapshot)
    config = snapshot.read_json(CONFIG_FILE)
    weights = _safetensors(snapshot) or _pickles(snapshot) or _distributed(snapshot)
    if weights is None:
        usual = "model*.safetensors, pytorch_model*.bin or torch.distributed.checkpoint files"
        refusal = _another_kind(snapshot) or other_format(snapshot.uri, snapshot.entries)
        raise refusal or snapshot.broken(f"it has no {usual}")
    refuse_lookalike(snapshot.uri, config, weights.tensors)
    return Checkpoint(snapshot, config, weights, _side_files(snapshot))


def find_adapter(snapshot: SourceSnapshot) -> Checkpoint:
    file = next((name for name in _ADAPTER_FILES if name in snapshot.entries), None)
    if file is None or ADAPTER_CONFIG_FILE not in snapshot.entries:
        raise ShardliftError(
            f"{snapshot.uri} is not a LoRA adapter: {_why_no_adapter(snapshot)}. Name a folder "
            f"with {ADAPTER_CONFIG_FILE} and {_ADAPTER_FILES[0]}, as PEFT saves them.",
            "InvalidAdapter",
        )
    is_listed = file.endswith(".safetensors")
    weights = list_weights(snapshot, (file,), {}) if is_listed else Weights((file,))
    config = snapshot.read_json(ADAPTER_CONFIG_FILE)
    return Checkpoint(snapshot, config, weights, (ADAPTER_CONFIG_FILE,))


def _why_no_adapter(snapshot: SourceSnapshot) -> str:
    present = snapshot.entries
    if "adapters.safetensors" in present:
        return "it is one of MLX's (adapters.safetensors)"
    if ADAPTER_CONFIG_FILE in present:
        return f"it lacks {_ADAPTER_FILES[0]}"
    if any(name in present for name in _ADAPTER_FILES):
        return f"it lacks {ADAPTER_CONFIG_FILE}"
    if CONFIG_FILE in present:
        return "it is a whole model, which belongs in model.source"
    if any(fnmatch(path, "tp[0-9]*/manifest.json") for path in present):
        return "it is an artifact of shards, which belongs in model.source"
    if folders := _folders_with(snapshot, ADAPTER_CONFIG_FILE):
        return f"its adapters are further down, in {name_some(folders)}"
    return f"it has only {name_some(present)}"


def _another_kind(snapshot: SourceSnapshot) -> ShardliftError | None:
    """Returns an error if the source is a LoRA adapter or in an unsupported format.

    A config.json does not rule out an adapter: many are published with their base model's config.
    """
    if snapshot.entries.keys() & {ADAPTER_CONFIG_FILE, *_ADAPTER_FILES}:
        return ShardliftError(
            f"{snapshot.uri} is a LoRA adapter, and not a whole model. Name its base model as the "
            "source, and list the adapter under model.adapters.",
            "ModelNotFound",
        )
    return other_format(snapshot.uri, [path for path in snapshot.entries if _is_plain(path)])


def _no_config(snapshot: SourceSnapshot) -> ShardliftError:
    has_weights = any(_matches(path, _USUAL_WEIGHTS) for path in snapshot.entries)
    folders = _folders_with(snapshot, CONFIG_FILE)
    if not has_weights and (refusal := _another_kind(snapshot)):
        return refusal
    if any(fnmatch(folder, "tp[0-9]*") for folder in folders):
        fix = "It looks like an artifact with no finished degree: run shardlift preprocess again."
    elif folders and not has_weights:
        fix = f"Name one of its folders that does: {name_some(folders)}."
    elif not has_weights and (refusal := other_format(snapshot.uri, snapshot.entries)):
        return refusal
    else:
        fix = "Name the folder of a Hugging Face checkpoint, or put the model's config there."
    return ShardliftError(f"{snapshot.uri} has no {CONFIG_FILE}. {fix}", "ModelNotFound")


def _folders_with(snapshot: SourceSnapshot, name: str) -> list[str]:
    return [str(Path(path).parent) for path in snapshot.entries if path.endswith(f"/{name}")]


def _safetensors(snapshot: SourceSnapshot) -> Weights | None:
    files, weight_map = _choose(snapshot, "model.safetensors", "*.safetensors", INDEX_FILE)
    if not files:
        return None
    weights = list_weights(snapshot, files, weight_map)
    if absent := weight_map.keys() - weights.tensors.keys():
        first = weight_map[min(absent)]
        raise snapshot.broken(f"{INDEX_FILE} lists {name_some(absent)}, which {first} lacks")
    return weights


def _pickles(snapshot: SourceSnapshot) -> Weights | None:
    index = _PICKLE_INDEX_FILE
    files, weight_map = _choose(snapshot, "pytorch_model.bin", "pytorch_model*.bin", index)
    return Weights(files, index if weight_map else None) if files else None


def _distributed(snapshot: SourceSnapshot) -> Weights | None:
    if METADATA_FILE not in snapshot.entries:
        return None
    chunked = parse_metadata(snapshot.read_listing(METADATA_FILE))
    files = set()
    for name, (_, chunks) in chunked.items():
        for chunk in chunks:
            entry = snapshot.entries.get(contained(chunk.file, snapshot.uri))
            if entry is None or entry.size < chunk.start + chunk.length:
                state = "missing" if entry is None else "cut short"
                raise snapshot.broken(f"{chunk.file}, which holds part of {name}, is {state}")
            files.add(chunk.file)
    tensors = {name: tensor for name, (tensor, _) in chunked.items()}
    return Weights(tuple(sorted(files)), METADATA_FILE, tensors, chunked)


def _choose(
    snapshot: SourceSnapshot, single: str, pattern: str, index: str
) -> tuple[tuple[str, ...], Mapping[str, str]]:
    """Returns the weight files of one format, and its index's map of tensors to files, if any."""
    present = snapshot.entries.keys()
    if index in present:
        weight_map = _read_index(snapshot, index)
        listed = set(weight_map.values())
        if listed <= present:
            return tuple(sorted(listed)), weight_map
        # If only the single file is there, the index is left over from an earlier save.
        if listed & present or single not in present:
            raise snapshot.broken(f"it lacks {name_some(listed - present)}, which {index} lists")
    if single in present:
        return (single,), {}
    files = [
        path
        for path in sorted(present)
        if _is_plain(path) and fnmatch(path, pattern) and not _matches(path, _NOT_THE_MODEL)
    ]
    series = {(m[1], len(m[2]), m[3], int(m[4])) for m in map(_NUMBERED.fullmatch, files) if m}
    for stem, width, tail, count in series:
        if absent := {f"{stem}{n:0{width}d}{tail}" for n in range(1, count + 1)} - present:
            raise snapshot.broken(f"it lacks {name_some(absent)}")
    return tuple(files), {}


def _read_index(snapshot: SourceSnapshot, index: str) -> Mapping[str, str]:
    weight_map = snapshot.read_json(index).get("weight_map")
    if not isinstance(weight_map, dict) or set(map(type, weight_map.values())) != {str}:
        raise snapshot.broken(f"{index} has no weight_map of tensors to files")
    suffix = Path(index.removesuffix(".index.json")).suffix
    for file in set(weight_map.values()):
        if not contained(file, snapshot.uri).endswith(suffix):
            raise snapshot.broken(f"{index} lists {file}, which is not a {suffix} file")
    return weight_map


def list_weights(
    snapshot: SourceSnapshot, files: tuple[str, ...], weight_map: Mapping[str, str] | None
) -> Weights:
    """Reads the headers of safetensors files, and decides which file provides each tensor.

    `weight_map` decides for a tensor that several files have. If it is None, the last file does.
    """

    def list_file(path: str) -> Mapping[str, TensorEntry]:
        size = snapshot.entries[path].size
        return list_safetensors(f"{snapshot.uri}/{path}", size, partial(snapshot.read, path))

    with ThreadPoolExecutor(_HEADERS_AT_ONCE) as pool:
        listings = dict(zip(files, pool.map(list_file, files), strict=True))
    index = INDEX_FILE if weight_map else None
    if weight_map is None:
        weight_map = {name: path for path, listed in listings.items() for name in listed}
    tensors: dict[str, TensorEntry] = {}
    ignored = {}
    for path, listed in listings.items():
        homes = {name: weight_map.get(name, path) for name in listed}
        skipped = {name for name, home in homes.items() if home != path and name in listings[home]}
        if twice := (tensors.keys() & listed.keys()) - skipped:
            raise snapshot.broken(
                f"{path} repeats {name_some(twice)} of another file, and no index says which counts"
            )
        tensors |= {name: tensor for name, tensor in listed.items() if name not in skipped}
        if skipped:
            ignored[path] = frozenset(skipped)
    return Weights(files, index, tensors, ignored=ignored, listings=listings)


def _side_files(snapshot: SourceSnapshot) -> tuple[str, ...]:
    # sentence-transformers keeps its pooling settings and projections in folders of their own.
    listed = snapshot.read_json(MODULES_FILE, list) if MODULES_FILE in snapshot.entries else []
    paths = [module.get("path") for module in listed if isinstance(module, dict)]
    modules = [contained(str(path).rstrip("/"), snapshot.uri) for path in paths if path]

    def is_needed(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if folder in modules:
            return name.endswith((".json", ".safetensors", ".bin"))
        return (
            folder in ("", *_TEMPLATE_FOLDERS)
            and _is_plain(name)
            and (name.endswith(_SIDE_SUFFIXES) or name.startswith("tokenizer."))
            and not _matches(name, _NOT_FOR_SERVING)
            and snapshot.entries[path].size <= MAX_LISTING_BYTES
        )

    return tuple(filter(is_needed, sorted(snapshot.entries)))


def _is_plain(path: str) -> bool:
    """Whether a file is at the top level and not hidden. macOS adds a hidden ._ file for each."""
    return "/" not in path and not path.startswith(".")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
