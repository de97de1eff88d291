"""Serves the page to this machine alone, with the headers that allow it threads: `serve.py [PORT]`."""

import sys
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar

ROOT = Path(__file__).resolve().parents[2]
SERVED = [ROOT / folder for folder in ("examples/web", "examples/demo", "dist/wasm")]


class Handler(SimpleHTTPRequestHandler):
    extensions_map: ClassVar = {".mjs": "text/javascript", ".wasm": "application/wasm"}  # type: ignore[misc]

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, directory=str(ROOT))

    def send_head(self) -> Any:
        path = Path(self.translate_path(self.path)).resolve()
        if any(path.is_relative_to(folder) for folder in SERVED):
            return super().send_head()
        self.send_error(HTTPStatus.NOT_FOUND)
        return None

    def end_headers(self) -> None:
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 8000), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}/examples/web/", flush=True)
        server.serve_forever()
