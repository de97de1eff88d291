// Fourier transforms over the last one to three axes: RFFT2D, and TensorFlow's FFT family.
//
// A real signal's spectrum has only the first length / 2 + 1 bins of the last axis, since the others mirror them. The
// real transforms take their lengths as input 1, and crop the input or pad it with zeros to suit.
#include "ops/signal/fft.h"
#include "ops/work.h"

enum { TRANSFORM_AXES = 3, TRANSFORM_LAST = 2 };

typedef struct {
  int32_t rank;
  bool inverse;
} transform_options;

static const satu_option transform_fields[] = {SATU_KEY(transform_options, rank, INT32, "rank"),
                                               SATU_KEY(transform_options, inverse, BOOL, "inverse")};
static const satu_options_layout transform_layout = SATU_LAYOUT(map, transform_options, transform_fields, NULL);

// A volume is what one transform covers. One of a lower rank has leading axes of size 1.
typedef struct {
  satu_type type, out_type;
  bool real, inverse;
  size_t volumes, bins;
  size_t in[TRANSFORM_AXES], length[TRANSFORM_AXES];
  size_t table_at[TRANSFORM_AXES + 1]; // The last is for the roots that untangle a real transform of half the length.
  size_t work_at[TRANSFORM_AXES + 1];  // In scratch. The last is for a volume's spectrum.
  satu_complex tables[];
} transform_params;
SATU_FLEXIBLE_RECORD(transform_params, SATU_ENDS_IN(satu_complex, tables), SATU_OF(satu_type, type, out_type),
                     SATU_OF(bool, real, inverse), SATU_OF(size_t, volumes, bins, in, length, table_at, work_at));

static satu_status transform_describe(const satu_op_view *op, transform_params *p, satu_operand *out, satu_error *err) {
  const transform_options o =
      op->op->id == SATU_OP_RFFT2D ? (transform_options){.rank = 2} : *(const transform_options *)op->options;
  const satu_operand *x = &op->in[0];
  *p = (transform_params){
      .type = x->type, .real = op->in_count > 1, .inverse = o.inverse, .in = {1, 1, 1}, .length = {1, 1, 1}};
  const bool from_real = p->real && !p->inverse;
  SATU_TRY(satu_expect_rank(x, "the input", o.rank, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_types(x, "the input", from_real ? SATU_F32 | SATU_F64 : SATU_C64 | SATU_C128, err));
  p->out_type = !p->real ? x->type : from_real ? satu_complex_type(x->type) : satu_part_type(x->type);
  if (p->real) SATU_TRY(satu_expect_types(&op->in[1], "the lengths", SATU_I32, err));
  if (p->real) SATU_TRY(satu_expect_elements(&op->in[1], "the length tensor", (size_t)o.rank, err));
  satu_operand shape = *x;
  for (int i = 0; i < o.rank; i++) {
    int64_t *size = &shape.dim[x->rank - o.rank + i];
    const int64_t length = p->real ? satu_integer_at(&op->in[1], (size_t)i) : *size;
    SATU_REQUIRE(length > 0 || !p->real, err, "the length %lld is not positive", (long long)length);
    if (length > SATU_MAX_FFT_LENGTH)
      return satu_fail(err, SATU_UNSUPPORTED, "the length %lld passes the limit of %d", (long long)length,
                       SATU_MAX_FFT_LENGTH);
    p->in[TRANSFORM_AXES - o.rank + i] = (size_t)*size;
    p->length[TRANSFORM_AXES - o.rank + i] = (size_t)(*size = length);
  }
  p->bins = p->real ? p->length[TRANSFORM_LAST] / 2 + 1 : p->length[TRANSFORM_LAST];
  p->volumes = satu_dims_product(x, 0, x->rank - o.rank);
  if (from_real) shape.dim[x->rank - 1] = (int64_t)p->bins;
  return satu_set_shape(out, shape.rank, shape.dim, err);
}

static satu_status transform_infer(satu_op_view *op, satu_error *err) {
  transform_params p;
  SATU_TRY(transform_describe(op, &p, &op->out[0], err));
  return satu_expect_types(&op->out[0], "the output", SATU_SET(p.out_type), err);
}

// A real line of even length is transformed as half as many complex numbers.
static size_t transform_fft_length(const transform_params *p, int axis) {
  const bool halved = axis == TRANSFORM_LAST && p->real && !p->inverse && p->length[axis] % 2 == 0;
  return p->length[axis] / (halved ? 2 : 1);
}

static satu_status transform_prepare(satu_op_view *op, satu_error *err) {
  transform_params plan;
  SATU_TRY(transform_describe(op, &plan, &(satu_operand){0}, err));
  for (int axis = 0; axis < TRANSFORM_AXES; axis++) {
    plan.table_at[axis + 1] = plan.table_at[axis] + satu_fft_table_count(transform_fft_length(&plan, axis));
    plan.work_at[axis + 1] = plan.work_at[axis] + satu_fft_work_count(transform_fft_length(&plan, axis));
  }
  const size_t width = plan.length[TRANSFORM_LAST];
  const size_t roots = transform_fft_length(&plan, TRANSFORM_LAST) < width ? plan.bins : 0;
  SATU_NEW_PARAMS(transform_params, p, op, (plan.table_at[TRANSFORM_AXES] + roots) * sizeof(satu_complex), err);
  *p = plan;
  for (int axis = 0; axis < TRANSFORM_AXES; axis++)
    satu_fft_fill_tables(p->tables + p->table_at[axis], transform_fft_length(p, axis));
  for (size_t k = 0; k < roots; k++) p->tables[p->table_at[TRANSFORM_AXES] + k] = satu_root_of_unity(k, width);
  op->scratch_bytes = (p->work_at[TRANSFORM_AXES] + p->length[0] * p->length[1] * p->bins) * sizeof(satu_complex);
  return SATU_OK;
}

// Finds a line of the input, and gives how many of its elements count. An inverse transform is the forward one between
// two conjugations.
static size_t transform_find_line(const transform_params *p, size_t volume, size_t line, size_t most, size_t *first) {
  const size_t z = line / p->length[1], y = line % p->length[1];
  *first = ((volume * p->in[0] + z) * p->in[1] + y) * p->in[TRANSFORM_LAST];
  return z < p->in[0] && y < p->in[1] ? satu_min_size(p->in[TRANSFORM_LAST], most) : 0;
}

static void transform_load(const transform_params *p, const void *x, size_t volume, size_t line, size_t count,
                           satu_complex *to) {
  size_t first;
  const size_t given = transform_find_line(p, volume, line, count, &first);
  for (size_t i = 0; i < given; i++) {
    to[i] = satu_load_complex(p->type, x, first + i);
    if (p->inverse) to[i] = satu_conjugate(to[i]);
  }
  memset(to + given, 0, (count - given) * sizeof *to);
}

// With the even samples as real parts and the odd ones as imaginary parts, Z[k] + conj Z[-k] is twice the spectrum of
// the even samples, and Z[k] - conj Z[-k] is 2i times that of the odd ones.
static void transform_real_line(const transform_params *p, const satu_fft *fft, const void *x, size_t volume,
                                size_t line, satu_complex *bins) {
  const size_t half = fft->length;
  size_t first;
  const size_t given = transform_find_line(p, volume, line, 2 * half, &first);
  double *samples = (double *)fft->values;
  if (p->type == SATU_FLOAT32)
    for (size_t i = 0; i < given; i++) samples[i] = ((const float *)x)[first + i];
  else if (given > 0)
    memcpy(samples, (const double *)x + first, given * sizeof *samples);
  memset(samples + given, 0, (2 * half - given) * sizeof *samples);
  const satu_complex *z = satu_fft_forward(fft), *roots = p->tables + p->table_at[TRANSFORM_AXES];
  bins[0] = (satu_complex){z[0].real + z[0].imaginary, 0};
  bins[half] = (satu_complex){z[0].real - z[0].imaginary, 0};
  for (size_t k = 1; k <= half / 2; k++) {
    const satu_complex mirrored = satu_conjugate(z[half - k]), gap = satu_complex_sub(z[k], mirrored);
    const satu_complex even = satu_complex_add(z[k], mirrored);
    const satu_complex odd = satu_complex_mul((satu_complex){gap.imaginary, -gap.real}, roots[k]);
    bins[k] = satu_complex_scale(satu_complex_add(even, odd), 0.5);
    bins[half - k] = satu_conjugate(satu_complex_scale(satu_complex_sub(even, odd), 0.5));
  }
}

static void transform_leading_axes(const transform_params *p, const satu_fft *ffts, satu_complex *spectrum) {
  for (int axis = 0; axis < TRANSFORM_LAST; axis++) {
    const size_t length = p->length[axis], step = axis == 0 ? p->length[1] * p->bins : p->bins;
    for (size_t line = 0; length > 1 && line < p->length[1 - axis] * p->bins; line++) {
      satu_complex *first = spectrum + line / step * length * step + line % step;
      for (size_t i = 0; i < length; i++) ffts[axis].values[i] = first[i * step];
      const satu_complex *result = satu_fft_forward(&ffts[axis]);
      for (size_t i = 0; i < length; i++) first[i * step] = result[i];
    }
  }
}

static void transform_store(const transform_params *p, const satu_complex *from, size_t count, void *y, size_t first) {
  const double scale = p->inverse ? 1 / ((double)p->length[0] * (double)p->length[1] * (double)p->length[2]) : 1;
  const double imaginary_scale = p->inverse ? -scale : scale;
  if (p->out_type == SATU_COMPLEX64) // The usual type gets a loop of its own.
    for (size_t i = 0; i < count; i++)
      satu_store_complex(SATU_COMPLEX64, y, first + i,
                         (satu_complex){from[i].real * scale, from[i].imaginary * imaginary_scale});
  else
    for (size_t i = 0; i < count; i++)
      satu_store_complex(p->out_type, y, first + i,
                         (satu_complex){from[i].real * scale, from[i].imaginary * imaginary_scale});
}

// The last axis comes first, except where it turns a spectrum into real numbers.
static void transform_volume(const transform_params *p, const satu_fft *ffts, const satu_buffers *io, size_t volume) {
  const satu_fft *last = &ffts[TRANSFORM_LAST];
  const size_t lines = p->length[0] * p->length[1], width = p->length[TRANSFORM_LAST];
  const bool to_real = p->real && p->inverse;
  satu_complex *spectrum = (satu_complex *)io->scratch + p->work_at[TRANSFORM_AXES];
  for (size_t line = 0; line < lines; line++) {
    satu_complex *bins = spectrum + line * p->bins;
    if (to_real) {
      transform_load(p, io->in[0], volume, line, p->bins, bins);
    } else if (last->length < width) {
      transform_real_line(p, last, io->in[0], volume, line, bins);
    } else {
      transform_load(p, io->in[0], volume, line, width, last->values);
      memcpy(bins, satu_fft_forward(last), p->bins * sizeof *bins);
    }
  }
  transform_leading_axes(p, ffts, spectrum);
  if (!to_real) transform_store(p, spectrum, lines * p->bins, io->out[0], volume * lines * p->bins);
  for (size_t line = 0; line < lines && to_real; line++) {
    const satu_complex *bins = spectrum + line * p->bins;
    for (size_t k = 0; k < width; k++) last->values[k] = k < p->bins ? bins[k] : satu_conjugate(bins[width - k]);
    transform_store(p, satu_fft_forward(last), width, io->out[0], (volume * lines + line) * width);
  }
}

satu_status satu_fourier_run(const void *params, const satu_buffers *io, satu_error *err) {
  const transform_params *p = params;
  satu_fft ffts[TRANSFORM_AXES];
  for (int axis = 0; axis < TRANSFORM_AXES; axis++)
    ffts[axis] = satu_fft_begin(transform_fft_length(p, axis), p->tables + p->table_at[axis],
                                (satu_complex *)io->scratch + p->work_at[axis]);
  for (size_t volume = 0; volume < p->volumes; volume++) transform_volume(p, ffts, io, volume);
  return SATU_OK;
}

const satu_op_methods satu_rfft2d = {
    .infer = transform_infer, .prepare = transform_prepare, SATU_ON_HOSTS(.work = satu_transform_work)};
const satu_op_methods satu_fourier = {.options = &transform_layout,
                                      .infer = transform_infer,
                                      .prepare = transform_prepare,
                                      SATU_ON_HOSTS(.work = satu_transform_work)};
