// The core tables of .tflite and .circle files, as layouts for satu_write_table.
#ifndef SATU_FILES_TFLITE_TABLES_H
#define SATU_FILES_TFLITE_TABLES_H

#include "files/flat_writer.h"
#include "wire/slots.h"

#define SATU_MODEL_LAYOUT "4ooooooooo"
#define SATU_SUBGRAPH_LAYOUT(circle) ((circle) ? "ooooo14" : "ooooo4")
#define SATU_TENSOR_LAYOUT "o14oo1oo1o"
#define SATU_VARIANT_LAYOUT "o1"
#define SATU_QUANT_LAYOUT "oooo1o4"
#define SATU_BLOCKWISE_LAYOUT "444o"
#define SATU_SPARSITY_LAYOUT "ooo"
#define SATU_LEVEL_LAYOUT "141o1o"
#define SATU_OPERATOR_LAYOUT "4oo1oo1oo881o4"
#define SATU_OPCODE_LAYOUT "1o44"
#define SATU_BUFFER_LAYOUT "o88"
#define SATU_SIGNATURE_LAYOUT "oooo4"
#define SATU_NAMED_INDEX_LAYOUT "o4" // A metadata entry, or an alias in a signature.

#endif
