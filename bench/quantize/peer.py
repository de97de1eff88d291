"""ai-edge-quantizer, in the converters' environment. The arguments are MODEL SAMPLES.npz RECIPE OUTPUT."""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe

if __name__ == "__main__":
    model, samples, name, output = sys.argv[1:]
    tool, ranges = quantizer.Quantizer(model, getattr(recipe, name)()), None
    if tool.need_calibration:
        interpreter = Interpreter(model)
        aliases = {
            port["index"]: alias for alias, port in interpreter.get_signature_runner().get_input_details().items()
        }
        columns = dict(
            zip(
                (aliases[port["index"]] for port in interpreter.get_input_details()),
                np.load(samples).values(),
                strict=True,
            )
        )
        rows = zip(*columns.values(), strict=True)
        ranges = tool.calibrate(
            {"serving_default": [{key: x[None] for key, x in zip(columns, row, strict=True)} for row in rows]}
        )
    Path(output).write_bytes(tool.quantize(ranges).quantized_model)
