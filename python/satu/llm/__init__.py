"""Chat with language models, and generate tokens from them. docs/language-models.md is the manual.

for text in satu.llm.Conversation("model.gguf").reply("Why is the sky blue?"):
    print(text, end="")
"""

from ._conversation import Conversation
from ._export import download, export
from ._generator import ContextFull, Generator
from ._sampler import Sampler

__all__ = ["ContextFull", "Conversation", "Generator", "Sampler", "download", "export"]
