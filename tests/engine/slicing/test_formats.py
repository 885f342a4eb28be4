"""Every format of the same weights gives the same ranks, and none of them runs code."""

import json
import multiprocessing
import pathlib

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

from shardlift.contract.model import Source
from shardlift.errors import ShardliftError
from shardlift.sources.fetch import fetch_checkpoint
from tests.support.checkpoints import LLAMA, write_config_and_tokenizer
from tests.support.slicing import assert_same_tensors, cut, files_in, rank_bytes, tensors_in


@pytest.fixture
def folder(tmp_path):
    write_config_and_tokenizer(tmp_path / "model", LLAMA)
    return tmp_path / "model"


class Touch:
    """An object that creates a file if it is unpickled without restrictions."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return pathlib.Path.touch, (self.path,)


def test_indexed_pytorch_bins(slicer, llama, reference, folder, tmp_path):
    tensors = tensors_in(llama)
    names = sorted(tensors)
    flat = torch.cat([tensors[name].flatten() for name in names[:9]])  # as FSDP saves them
    views = flat.split([tensors[name].numel() for name in names[:9]])
    first = {name: view.view_as(tensors[name]) for name, view in zip(names, views, strict=False)}
    second = {name: tensors[name].t().contiguous().t() for name in names[9:]}
    torch.save(first, folder / "pytorch_model-1.bin")
    torch.save(second, folder / "pytorch_model-2.bin", _use_new_zipfile_serialization=False)
    torch.save({"steps": 3}, folder / "training_args.bin")
    weight_map = {name: f"pytorch_model-{1 + (name in second)}.bin" for name in names}
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": weight_map}))

    artifact = cut(slicer, folder, tmp_path / "a", 2)
    assert rank_bytes(artifact / "tp2") == rank_bytes(reference / "tp2")
    merged = fetch_checkpoint(Source(uri=str(artifact)), tmp_path / "merged")
    assert_same_tensors(tensors_in(merged), tensors)


def test_a_bin_that_would_run_code_is_refused(slicer, llama, folder, tmp_path):
    torch.save(tensors_in(llama) | {"x": Touch(tmp_path / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(ShardliftError, match=r"pytorch_model\.bin .* could run code"):
        cut(slicer, folder, tmp_path / "a", 1)
    assert not (tmp_path / "ran").exists()


def test_a_short_bin_is_named(slicer, llama, folder, tmp_path):
    file = folder / "pytorch_model.bin"
    torch.save(tensors_in(llama), file)
    file.write_bytes(file.read_bytes()[:-5000])
    with pytest.raises(ShardliftError, match=r"pytorch_model\.bin is not a whole"):
        cut(slicer, folder, tmp_path / "a", 1)


def save_as_trainer(rank, world_size, source, folder):
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
    torch.distributed.init_process_group(
        "gloo", init_method=f"file://{folder.parent}/meet", rank=rank, world_size=world_size
    )
    mesh = init_device_mesh("cpu", (world_size,))
    model = {
        f"_orig_mod.{name}": distribute_tensor(tensor, mesh, [Shard(int("o_proj" in name))])
        for name, tensor in sorted(tensors_in(source).items())
    }
    moments = {name: {"exp_avg": tensor * 2} for name, tensor in model.items()}
    dcp.save({"model": model, "optimizer": {"state": moments}, "step": 7}, checkpoint_id=folder)


def test_a_training_runs_distributed_checkpoint(slicer, llama, reference, folder, tmp_path):
    ranks = [
        multiprocessing.get_context("fork").Process(
            target=save_as_trainer, args=(rank, 3, llama, folder)
        )
        for rank in range(3)  # which divides few of the tensors evenly
    ]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    assert [process.exitcode for process in ranks] == [0, 0, 0]

    artifact = cut(slicer, folder, tmp_path / "a", 2)
    assert rank_bytes(artifact / "tp2") == rank_bytes(reference / "tp2")

    (folder / "__1_0.distcp").unlink()
    with pytest.raises(ShardliftError, match=r"__1_0\.distcp, which holds part of .* is missing"):
        cut(slicer, folder, tmp_path / "b", 2)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_distributed_checkpoint_is_fetched_as_safetensors_and_checked(llama, folder, tmp_path):
    tensors = {name: tensor.bfloat16() for name, tensor in tensors_in(llama).items()}
    dcp.save(tensors, checkpoint_id=folder, no_dist=True)
    fetched = fetch_checkpoint(Source(uri=str(folder)), tmp_path / "good")
    assert_same_tensors(tensors_in(fetched), tensors)
    assert not [name for name in files_in(fetched) if "distcp" in name]

    file = folder / "__0_0.distcp"
    data = bytearray(file.read_bytes())
    data[data.index(tensors["lm_head.weight"][5].view(torch.uint8).numpy().tobytes())] ^= 1
    file.write_bytes(data)
    with pytest.raises(ShardliftError, match=r"__0_0\.distcp is damaged"):
        fetch_checkpoint(Source(uri=str(folder)), tmp_path / "bad")
