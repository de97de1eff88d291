"""Run .tflite and .circle models.

session = satu.load("model.tflite").session()
(scores,) = session.run(picture)
"""

from . import _native
from . import lite as lite
from . import ort as ort
from ._audio import Heard, Listener, SoundEvent, add_front_end
from ._compare import Comparison, Difference, compare
from ._custom import CustomCall, CustomOp
from ._detections import Detection, read_detections
from ._error import Error, Status
from ._export import BoardNeeds, ExportSizes, export_c, plan_board
from ._image import ImageTransform, write_image
from ._metadata import Metadata, PortMetadata, SoundMetadata
from ._model import Model, Pool, convert, load
from ._profile import StepProfile
from ._quantize import Quantized, QuantizedLayer, quantize
from ._report import PlacedOperator, Report, inspect
from ._session import Outputs, Session
from ._template import Template
from ._tensor import Tensor
from ._tokenizer import Tokenizer
from ._trainer import Epoch, Metrics, Trainer
from ._watch import Watch, Watched

__all__ = [
    "BoardNeeds",
    "Comparison",
    "CustomCall",
    "CustomOp",
    "Detection",
    "Difference",
    "Epoch",
    "Error",
    "ExportSizes",
    "Heard",
    "ImageTransform",
    "Listener",
    "Metadata",
    "Metrics",
    "Model",
    "Outputs",
    "PlacedOperator",
    "Pool",
    "PortMetadata",
    "Quantized",
    "QuantizedLayer",
    "Report",
    "Session",
    "SoundEvent",
    "SoundMetadata",
    "Status",
    "StepProfile",
    "Template",
    "Tensor",
    "Tokenizer",
    "Trainer",
    "Watch",
    "Watched",
    "add_front_end",
    "compare",
    "convert",
    "export_c",
    "inspect",
    "load",
    "plan_board",
    "quantize",
    "read_detections",
    "write_image",
]
__version__: str = _native.version
