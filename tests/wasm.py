"""The WebAssembly module behind the few calls of satu's Python that the tests' checks make."""

import base64
import json
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from command import ROOT


@cache
def build():
    subprocess.run(["make", "wasm"], cwd=ROOT, check=True)


def node(*arguments):
    """Node before 21 has relaxed SIMD only behind a flag, which later ones do not know."""
    major = int(subprocess.check_output(["node", "-p", "parseInt(process.versions.node)"]))
    return ["node", *["--experimental-wasm-relaxed-simd"] * (major == 20), *map(str, arguments)]


class Node:
    """Answers as tests/js/remote.mjs does."""

    def __init__(self):
        build()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(node(ROOT / "tests/js/remote.mjs"), **pipes)

    def __call__(self, request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self):
        """Idle workers must not keep it alive."""
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0


def _text(data):
    return base64.b64encode(data).decode()


class Model:
    """Its own one session too."""

    def __init__(self, host, source, **options):
        self.host = host
        if isinstance(source, Path) and source.is_dir():
            files = {str(path.relative_to(source)): path.read_bytes() for path in source.rglob("*") if path.is_file()}
        else:
            files = {"model": source.read_bytes() if isinstance(source, Path) else source}
        facts = self.ask("load", files={name: _text(data) for name, data in files.items()}, options=options)
        self.isa, self.threads = facts["isa"], facts["threads"]

    def ask(self, name, **fields):
        answer = self.host({"name": name, **fields})
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def session(self):
        return self

    def reset(self):
        self.ask("reset")

    def run(self, *arrays):
        inputs = [{"data": _text(x.tobytes()), "type": x.dtype.name, "shape": list(x.shape)} for x in arrays]
        outputs = self.ask("run", inputs=inputs)
        return [np.frombuffer(base64.b64decode(y["data"]), y["type"]).reshape(y["shape"]) for y in outputs]
