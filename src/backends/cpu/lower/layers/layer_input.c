// A layer's input, which a dynamic-range layer first quantizes into the step's scratch.
#include "backends/cpu/lower/layers/layer.h"

static size_t layer_image_elements(const satu_layer *layer) {
  return (size_t)layer->y.in * (size_t)layer->x.in * layer->in_channels;
}

static size_t layer_row_quant_bytes(const satu_layer *layer) {
  return satu_round_up(layer->batch * sizeof(satu_row_quant), SATU_ALIGNMENT);
}

size_t satu_layer_scratch_bytes(const satu_layer *layer) {
  if (!layer->dynamic) return 0;
  return layer_row_quant_bytes(layer) +
         satu_round_up(layer->batch * layer_image_elements(layer) + SATU_SLACK, SATU_ALIGNMENT);
}

const uint8_t *satu_layer_input(const satu_layer *layer, const satu_buffers *io) {
  return layer->dynamic ? (const uint8_t *)io->scratch + layer_row_quant_bytes(layer) : io->in[0];
}

const satu_row_quant *satu_layer_row_quant(const satu_layer *layer, const satu_buffers *io, size_t image) {
  return layer->dynamic ? (const satu_row_quant *)io->scratch + image : NULL;
}

uint8_t satu_layer_padding(const satu_layer *layer, const satu_buffers *io, size_t image) {
  if (!layer->dynamic) return (uint8_t)layer->in_zero;
  return (uint8_t)(satu_layer_row_quant(layer, io, image)->zero + layer->kernels->input_offset);
}

enum { LAYER_IMAGES_PER_TASK = 16 };

static void layer_quantize_task(const satu_task *task, size_t index) {
  const satu_layer *layer = task->params;
  const size_t count = layer_image_elements(layer),
               end = satu_min_size((index + 1) * LAYER_IMAGES_PER_TASK, layer->batch);
  for (size_t image = index * LAYER_IMAGES_PER_TASK; image < end; image++) {
    const float *x = (const float *)task->io->in[0] + image * count;
    float low, high;
    layer->kernels->range(x, count, &low, &high);
    const satu_row_quant quant = satu_row_quant_for(low, high, layer->params->asymmetric_input);
    ((satu_row_quant *)task->io->scratch)[image] = quant;
    layer->kernels->quantize_row(x, count, quant, (uint8_t *)satu_layer_input(layer, task->io) + image * count);
  }
}

void satu_quantize_layer_input(const satu_layer *layer, const satu_step *step, const satu_host *host, bool spread) {
  if (layer->dynamic)
    satu_run_tasks(step, host, layer, layer_quantize_task, satu_ceil_div(layer->batch, LAYER_IMAGES_PER_TASK), spread);
}
