"""Converts trained PyTorch networks from the Hugging Face hub: `python -m bench.exports NETWORK...`.

It runs in the converters' own environment. Each form gets a folder with `model.tflite` and `input_N.npy`. That of
float32 also gets all the samples and PyTorch's own ONNX export. Delete a folder to have it made again.
"""

import itertools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["USE_HUB_KERNELS"] = "0"

import litert_torch
import numpy as np
import timm
import torch
import transformers
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe

from bench.cases import EXPORT_FORMS, Array, export_case

SAMPLES, TOKENS = 9, 128  # The first sample is timed, and the next two calibrate.
RECIPES = {
    "dynamic": recipe.dynamic_wi8_afp32,
    "int4": recipe.dynamic_wi4b32_afp32,
    "weight-only": recipe.weight_only_wi8_afp32,
    "int8": recipe.static_wi8_ai8,
    "16x8": recipe.static_wi8_ai16,
}
SENTENCES = (
    "The ferry leaves the harbour at seven, unless fog lies on the water and the captain decides to wait. ",
    "Boil the lentils for twenty minutes, then add onions, cumin and a little lemon juice. ",
    "Interest rates rose for the third time this year, and house prices began to fall in most cities. ",
)

Samples = list[list[Array]]
Network = tuple[torch.nn.Module, Samples]


class HiddenStates(torch.nn.Module):  # type: ignore[misc]
    """An encoder that takes plain tensors and gives one."""

    def __init__(self, encoder: torch.nn.Module, *names: str) -> None:
        super().__init__()
        self.encoder, self.names = encoder, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.encoder(**dict(zip(self.names, inputs, strict=True))).last_hidden_state


def pictures() -> Samples:
    """Noise at every scale. White noise alone would pool to the same features for every picture."""
    noise = (torch.randn(SAMPLES, 3, cells, cells) for cells in (2, 5, 14, 40, 224))
    total = torch.stack([torch.nn.functional.interpolate(x, 224, mode="bilinear") for x in noise]).sum(0) / 2
    return [[picture[None].numpy()] for picture in total]


def text_encoder(name: str, kind: Any = transformers.AutoModel) -> Network:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    passages = [4 * text for text in SENTENCES] + ["".join(order) for order in itertools.permutations(SENTENCES)]
    texts = [tokenizer(text, padding="max_length", max_length=TOKENS, truncation=True) for text in passages]
    names = ("input_ids", "attention_mask")
    samples = [[np.array([text[name]], np.int32) for name in names] for text in texts]
    return HiddenStates(kind.from_pretrained(name), *names), samples


def picture_encoder(name: str) -> Network:
    return HiddenStates(transformers.AutoModel.from_pretrained(name), "pixel_values"), pictures()


def speech_encoder(name: str) -> Network:
    """Its samples are a hum whose pitch and loudness wander, over a little noise."""
    extractor, rng = transformers.AutoFeatureExtractor.from_pretrained(name), np.random.default_rng(1)
    time = np.arange(30 * 16000) / 16000
    samples = []
    for _ in range(SAMPLES):
        pitch, loudness = (np.interp(time, np.linspace(0, 30, 150), rng.random(150)) for _ in range(2))
        sound = loudness**2 * (np.cumsum(90 + 150 * pitch) / 16000 % 1 - 0.5) + rng.normal(0, 0.003, len(time))
        samples.append([extractor(sound, sampling_rate=16000, return_tensors="np").input_features])
    return HiddenStates(transformers.WhisperModel.from_pretrained(name).encoder, "input_features"), samples


NETWORKS: dict[str, Callable[[], Network]] = {
    "minilm": lambda: text_encoder("sentence-transformers/all-MiniLM-L6-v2"),
    "dinov2-small": lambda: picture_encoder("facebook/dinov2-small"),
    "whisper-tiny": lambda: speech_encoder("openai/whisper-tiny"),
    "resnet-18": lambda: (timm.create_model("resnet18.a1_in1k", pretrained=True), pictures()),
    "distilbert": lambda: text_encoder("distilbert/distilbert-base-uncased"),
    "t5-small": lambda: text_encoder("google-t5/t5-small", transformers.T5EncoderModel),
    "vit-base": lambda: picture_encoder("google/vit-base-patch16-224"),
}


def quantized(original: Path, form: str, samples: Samples) -> bytes:
    tool = quantizer.Quantizer(str(original), RECIPES[form]())
    feeds = [{f"args_{index}": array for index, array in enumerate(sample)} for sample in samples]
    ranges = tool.calibrate({"serving_default": feeds}) if tool.need_calibration else None
    return bytes(tool.quantize(ranges).quantized_model)


def save(path: Path, content: bytes, sample: list[Array]) -> None:
    """The inputs are saved in the order and the types that the model takes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for position, details in enumerate(Interpreter(model_content=content).get_input_details()):
        array = sample[int(details["name"].partition("args_")[2][0])]
        scale, zero_point = details["quantization"]
        if scale:
            limits = np.iinfo(details["dtype"])
            array = np.clip(np.rint(array / scale) + zero_point, limits.min, limits.max)
        np.save(path.with_name(f"input_{position}.npy"), array.astype(details["dtype"]))
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.rename(path)


def generate(name: str) -> None:
    torch.manual_seed(1)
    network, samples = NETWORKS[name]()
    example = tuple(map(torch.from_numpy, samples[0]))
    original = export_case(name, "f32").path
    if not original.exists():
        original.parent.mkdir(parents=True, exist_ok=True)
        torch.onnx.export(network.eval(), example, original.with_suffix(".onnx"), external_data=False, verbose=False)
        np.savez(original.with_name("samples.npz"), *map(np.stack, zip(*samples, strict=True)))
        partial = original.with_suffix(".partial")
        litert_torch.convert(network.eval(), example).export(str(partial))
        save(original, partial.read_bytes(), samples[0])
    for form in EXPORT_FORMS[name]:
        if not (path := export_case(name, form).path).exists():
            save(path, quantized(original, form, samples[1:3]), samples[0])


if __name__ == "__main__":
    for requested in sys.argv[1:]:
        if requested not in NETWORKS:
            raise SystemExit(f"unknown network {requested!r}; there are {', '.join(NETWORKS)}")
        with torch.no_grad():
            generate(requested)
