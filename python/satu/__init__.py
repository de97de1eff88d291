"""Run .tflite and .circle models.

session = satu.load("model.tflite").session()
(scores,) = session.run(picture)
"""

from . import _native
from . import lite as lite
from ._custom import CustomCall, CustomOp
from ._error import Error, Status
from ._image import ImageTransform, write_image
from ._metadata import Metadata, PortMetadata
from ._model import Model, Pool, convert, load
from ._session import Outputs, Session
from ._tensor import Tensor
from ._trainer import Epoch, Metrics, Trainer
from ._watch import Watch, Watched

__all__ = [
    "CustomCall",
    "CustomOp",
    "Epoch",
    "Error",
    "ImageTransform",
    "Metadata",
    "Metrics",
    "Model",
    "Outputs",
    "Pool",
    "PortMetadata",
    "Session",
    "Status",
    "Tensor",
    "Trainer",
    "Watch",
    "Watched",
    "convert",
    "load",
    "write_image",
]
__version__: str = _native.version
