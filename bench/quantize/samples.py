"""Real pictures and text: scikit-image's photographs, and Debian's Fashion-MNIST and fortunes."""

import gzip
from importlib.resources import files
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image

import satu
from bench.cases import Array

PHOTOGRAPHS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "camera.png"]
PHOTOGRAPHS += ["ihc.png", "hubble_deep_field.jpg", "coins.png", "grass.png", "brick.png", "retina.jpg"]
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
FASHION, FORTUNES = Path("/usr/share/datasets/fashion-mnist"), Path("/usr/share/games/fortunes")


def crops(count: int, seed: int) -> list[Image.Image]:
    """Squares of a third to the whole of a photograph's shorter side."""
    rng, found = np.random.default_rng(seed), []
    for index in range(count):
        photo = Image.open(str(files("skimage") / "data" / PHOTOGRAPHS[index % len(PHOTOGRAPHS)])).convert("RGB")
        side = min(photo.size) * rng.uniform(1 / 3, 1)
        left, top = (rng.uniform(0, size - side) for size in photo.size)
        found.append(photo.resize((224, 224), box=(left, top, left + side, top + side)))
    return found


def pictures(count: int, seed: int) -> list[Array]:
    normalized = (np.array(crops(count, seed)) / 255 - MEAN) / DEVIATION
    return [np.ascontiguousarray(normalized.transpose(0, 3, 1, 2), np.float32)]


def sayings(*topics: str) -> list[str]:
    texts = ((FORTUNES / topic).read_text(errors="replace") for topic in topics)
    return [" ".join(saying.split()) for text in texts for saying in text.split("\n%\n")]


def sentences(count: int, seed: int, length: int = 128) -> list[Array]:
    """MiniLM's token ids and attention masks. Seeds 0 and 1 share no saying."""
    tokenizer = satu.Tokenizer(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json"))
    encoded = (tokenizer.encode(text) for text in sayings("science", "literature", "people")[seed::2])
    fitting = [ids for ids in encoded if 16 <= len(ids) <= length]
    chosen = np.random.default_rng(seed).choice(len(fitting), count, replace=False)
    ids = np.array([np.pad(fitting[index], (0, length - len(fitting[index]))) for index in chosen], np.int32)
    return [ids, (ids != 0).astype(np.int32)]


def clothes(part: str) -> tuple[Array, Array]:
    """Pixels from 0 to 1, and classes. `part` is "train" or "t10k"."""
    pixels, classes = (
        np.frombuffer(gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return pixels.reshape(-1, 28, 28, 1) / np.float32(255), classes
