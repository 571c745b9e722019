"""Whisper in transformers, doing the work of gpubench's `whisper`."""

import inspect
from typing import Any

import torch
from transformers import WhisperConfig, WhisperForConditionalGeneration

# Width, layers of each side, mel bins and vocabulary.
SHAPES = {"tiny": (384, 4, 80, 51865), "base": (512, 6, 80, 51865), "large-v3": (1280, 32, 128, 51866)}
# transformers 5 renamed it, and would silently pass over a name that it does not know.
CACHE = (
    "cache" if "cache" in inspect.signature(WhisperForConditionalGeneration.forward).parameters else "past_key_values"
)


def random_model(name: str, dtype: torch.dtype, device: torch.device) -> Any:
    width, layers, mel_bins, vocabulary = SHAPES[name]
    stack = {"layers": layers, "attention_heads": width // 64, "ffn_dim": 4 * width}
    sides = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in stack.items()}
    config = WhisperConfig(d_model=width, num_mel_bins=mel_bins, vocab_size=vocabulary, **sides)
    with device:
        return WhisperForConditionalGeneration(config).to(dtype).eval()


def mel_shape(model: Any) -> tuple[int, int, int]:
    return 1, model.config.num_mel_bins, 2 * model.config.max_source_positions


def transcribe(model: Any, mel: torch.Tensor, prompt: torch.Tensor, generate: int) -> torch.Tensor:
    """The encoder, then cached greedy decoding. It is leaner than generate(), and never waits for the device."""
    with torch.inference_mode():
        encoded = model.model.encoder(mel)
        tokens, cache = [prompt], None
        for _ in range(generate):
            output = model(encoder_outputs=encoded, decoder_input_ids=tokens[-1], use_cache=True, **{CACHE: cache})
            tokens.append(output.logits[:, -1:].argmax(dim=-1))
            cache = output[CACHE]
        return torch.cat(tokens[1:], dim=1)[0]
