"""SmolLM2's published files as one 8-bit GGUF, with numpy in place of torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]


def convert(config_file: Path, tokenizer_file: Path, tensors_file: Path, target: Path) -> None:
    config = json.loads(config_file.read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, json.loads(tokenizer_file.read_bytes()), config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for published_name, tensor in _read_tensors(tensors_file):
        name = names.get_name(published_name, try_suffixes=(".weight",))
        if name is None:
            raise ValueError(f"llama.cpp has no place for the tensor {published_name}")
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            tensor = _interleave(tensor, head_size)
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            q8 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(tensor, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """The safetensors package cannot give bfloat16 to numpy, which lacks the type."""
    with path.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        header.pop("__metadata__", None)
        base = stream.tell()
        for name, entry in header.items():
            start, end = entry["data_offsets"]
            stream.seek(base + start)
            halves = np.frombuffer(stream.read(end - start), "<u2").reshape(entry["shape"])
            yield name, (halves.astype(np.uint32) << 16).view(np.float32)  # A float32's top half.


def _interleave(weights: Tensor, head_size: int) -> Tensor:
    """Transformers rotates a head's two halves together; llama.cpp rotates neighbouring rows."""
    halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)
