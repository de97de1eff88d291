"""TensorFlow's converter, with Flex operators allowed."""

import contextlib
import io
import os
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf


def converted(converter: Any) -> bytes:
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    with contextlib.redirect_stdout(io.StringIO()):  # It lists every variable.
        return bytes(converter.convert())
