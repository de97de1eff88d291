// Winograd's transforms, one axis at a time. Points come in the order 0, +p and -p for each pair, infinity.

SATU_INLINE void for_isa(winograd_forward)(const satu_transform *t, const vf32 *d, vf32 *points, int size) {
  const int pairs = size / 2 - 1;
  points[0] = d[size == 1 ? 0 : size - 2];
  points[size - 1] = d[size - 1];
  SATU_EACH(j, pairs) {
    points[0] = v_fma(v_splat(t->all[j]), d[2 * j], points[0]);
    points[size - 1] = v_fma(v_splat(t->all[j]), d[2 * j + 1], points[size - 1]);
  }
  SATU_EACH(p, pairs) {
    vf32 even = d[size - 2], odd = d[size - 3];
    SATU_EACH(j, pairs - 1) {
      even = v_fma(v_splat(t->others[p][j]), d[2 * j + 2], even);
      odd = v_fma(v_splat(t->others[p][j]), d[2 * j + 1], odd);
    }
    points[2 * p + 1] = v_fma(v_splat(t->point[p]), odd, even);
    points[2 * p + 2] = v_fma(v_splat(-t->point[p]), odd, even);
  }
}

// Only the first t->outputs results are made.
SATU_INLINE void for_isa(winograd_back)(const satu_transform *t, const vf32 *points, vf32 *out, int size) {
  const int pairs = size / 2 - 1;
  vf32 paired[2][SATU_MAX_PAIRS];
  out[0] = points[0];
  SATU_EACH(p, pairs) {
    paired[0][p] = points[2 * p + 1] + points[2 * p + 2];
    paired[1][p] = points[2 * p + 1] - points[2 * p + 2];
    out[0] += paired[0][p];
  }
  SATU_EACH(j, size - 2) {
    const int i = j + 1;
    out[i] = i == t->outputs - 1 ? points[size - 1] : (vf32){0};
    if (i < t->outputs)
      SATU_EACH(p, pairs) out[i] = v_fma(v_splat(t->power[i][p]), paired[i % 2][p], out[i]);
  }
}

// Between the two axes: [line][pixel][a chunk of vectors].
#define SATU_WINOGRAD_CHUNK 4
typedef vf32 for_isa(winograd_between)[SATU_MAX_TILE_POINTS][SATU_WINOGRAD_CHUNK];

SATU_INLINE void for_isa(winograd_input_lines)(const satu_winograd_tile *tile, size_t offset, size_t bytes,
                                               for_isa(winograd_between) between, int size) {
  const satu_winograd_tile t = *tile;
  const satu_transform transform = *t.x;
  const bool inside = t.left == 0 && t.right == size && bytes % SATU_VECTOR == 0;
  for (int y = 0; y < t.y->size; y++)
    for (size_t v = 0; v * SATU_VECTOR < bytes; v++) {
      vf32 d[SATU_MAX_POINTS], points[SATU_MAX_POINTS];
      const size_t at = (size_t)(y - t.top) * t.line_stride + offset + v * SATU_VECTOR;
      if (y < t.top || y >= t.bottom)
        SATU_EACH(x, size) d[x] = (vf32){0};
      else if (inside)
        SATU_EACH(x, size) d[x] = (vf32)v_load(t.image + at + (size_t)x * t.pixel_stride);
      else
        SATU_EACH(x, size)
          d[x] = x < t.left || x >= t.right
                     ? (vf32){0}
                     : (vf32)v_load_some(t.image + at + (size_t)(x - t.left) * t.pixel_stride, bytes - v * SATU_VECTOR);
      for_isa(winograd_forward)(&transform, d, points, size);
      SATU_EACH(x, size) between[y * size + x][v] = points[x];
    }
}

SATU_INLINE void for_isa(winograd_input_columns)(const satu_winograd_tile *tile, size_t offset, size_t bytes,
                                                 for_isa(winograd_between) between, int size) {
  const satu_winograd_tile t = *tile;
  const satu_transform transform = *t.y;
  const int width = t.x->size;
  for (int x = 0; x < width; x++)
    for (size_t v = 0; v * SATU_VECTOR < bytes; v++) {
      vf32 d[SATU_MAX_POINTS], points[SATU_MAX_POINTS];
      SATU_EACH(y, size) d[y] = between[y * width + x][v];
      for_isa(winograd_forward)(&transform, d, points, size);
      SATU_EACH(y, size)
        v_store(t.points + (size_t)(y * width + x) * t.point_stride + offset + v * SATU_VECTOR, (vu32)points[y]);
    }
}

// Adds to `energy` the squares of the points, each by the gain with which it reaches the outputs.
SATU_INLINE void for_isa(winograd_output_columns)(const satu_winograd_tile *tile, size_t offset, size_t bytes,
                                                  for_isa(winograd_between) between, vf32 *energy, int size) {
  const satu_winograd_tile t = *tile;
  const satu_transform transform = *t.y;
  const int width = t.x->size;
  vf32 total = *energy;
  for (int x = 0; x < width; x++) {
    const vf32 gain = v_splat(x == 0 || x == width - 1 ? 1 : t.x->gain[(x - 1) / 2]);
    for (size_t v = 0; v * SATU_VECTOR < bytes; v++) {
      vf32 points[SATU_MAX_POINTS], out[SATU_MAX_POINTS];
      SATU_EACH(y, size)
        points[y] = (vf32)v_load(t.points + (size_t)(y * width + x) * t.point_stride + offset + v * SATU_VECTOR);
      vf32 column = v_fma(points[0], points[0], points[size - 1] * points[size - 1]);
      SATU_EACH(p, size / 2 - 1) {
        const vf32 pair = v_fma(points[2 * p + 1], points[2 * p + 1], points[2 * p + 2] * points[2 * p + 2]);
        column = v_fma(v_splat(transform.gain[p]), pair, column);
      }
      total = v_fma(gain, column, total);
      for_isa(winograd_back)(&transform, points, out, size);
      SATU_EACH(y, size == 1 ? 1 : size - 1)
        if (y < t.bottom) between[y * width + x][v] = out[y];
    }
  }
  *energy = total;
}

// Leaves the squares of each pixel, before the activation, in its first vector of `between`, and the least of those
// for each lane in `least`.
SATU_INLINE void for_isa(winograd_output_lines)(const satu_winograd_tile *tile, size_t offset, size_t bytes,
                                                for_isa(winograd_between) between, vf32 *least, int size) {
  const satu_winograd_tile t = *tile;
  const satu_transform transform = *t.x;
  const vf32 low = v_splat(t.output_stage->low), high = v_splat(t.output_stage->high);
  vf32 smallest = *least;
  for (int y = 0; y < t.bottom; y++) {
    vf32 squares[SATU_MAX_POINTS];
    SATU_EACH(x, size) squares[x] = (vf32){0};
    for (size_t v = 0; v * SATU_VECTOR < bytes; v++) {
      vf32 points[SATU_MAX_POINTS], out[SATU_MAX_POINTS];
      const size_t at = offset + v * SATU_VECTOR;
      SATU_EACH(x, size) points[x] = between[y * size + x][v];
      for_isa(winograd_back)(&transform, points, out, size);
      const vf32 bias = (vf32)v_load((const uint8_t *)t.columns + at);
      SATU_EACH(x, size == 1 ? 1 : size - 1) {
        if (x >= t.right) continue;
        const vf32 sum = out[x] + bias;
        squares[x] = v_fma(sum, sum, squares[x]);
        v_store_some(t.image + (size_t)y * t.line_stride + (size_t)x * t.pixel_stride + at,
                     (vu32)v_clamp(sum, low, high), bytes - v * SATU_VECTOR);
      }
    }
    SATU_EACH(x, size == 1 ? 1 : size - 1) {
      if (x >= t.right) continue;
      between[y * size + x][0] = squares[x];
      smallest = v_min(smallest, squares[x]);
    }
  }
  *least = smallest;
}

// Whether no pixel is drowned by the rounding of the points: see SATU_WINOGRAD_SPREAD. The lanes' minima add up to no
// more than any pixel has, which settles nearly all tiles with one sum. A NaN or an infinity fails the comparisons.
SATU_INLINE bool for_isa(winograd_is_accurate)(const satu_winograd_tile *tile, for_isa(winograd_between) between,
                                               vf32 energy, vf32 least) {
  const vf32 floor = energy * (1.0F / (SATU_WINOGRAD_SPREAD * SATU_WINOGRAD_SPREAD));
  if (for_isa(row_fold)(least - floor, false) >= 0) return true;
  for (int y = 0; y < tile->bottom; y++)
    for (int x = 0; x < tile->right; x++)
      if (!(for_isa(row_fold)(between[y * tile->x->size + x][0] - floor, false) >= 0)) return false;
  return true;
}

// Calls one of the four passes above, with its transform's size as a constant after the other arguments.
#define SATU_WINOGRAD_PASS(pass, transform, ...)    \
  switch ((transform)->size) {                      \
    case 1: for_isa(pass)(__VA_ARGS__, 1); break;   \
    case 4: for_isa(pass)(__VA_ARGS__, 4); break;   \
    case 6: for_isa(pass)(__VA_ARGS__, 6); break;   \
    case 8: for_isa(pass)(__VA_ARGS__, 8); break;   \
    default: for_isa(pass)(__VA_ARGS__, 10); break; \
  }

static void for_isa(winograd_input)(const satu_winograd_tile *tile) {
  for_isa(winograd_between) between;
  for (size_t offset = 0; offset < tile->cols * SATU_WORD; offset += SATU_WINOGRAD_CHUNK * SATU_VECTOR) {
    const size_t bytes = satu_min_size(tile->cols * SATU_WORD - offset, SATU_WINOGRAD_CHUNK * SATU_VECTOR);
    SATU_WINOGRAD_PASS(winograd_input_lines, tile->x, tile, offset, bytes, between)
    SATU_WINOGRAD_PASS(winograd_input_columns, tile->y, tile, offset, bytes, between)
  }
}

static bool for_isa(winograd_output)(const satu_winograd_tile *tile) {
  for_isa(winograd_between) between;
  bool accurate = true;
  for (size_t offset = 0; offset < tile->cols * SATU_WORD; offset += SATU_WINOGRAD_CHUNK * SATU_VECTOR) {
    const size_t bytes = satu_min_size(tile->cols * SATU_WORD - offset, SATU_WINOGRAD_CHUNK * SATU_VECTOR);
    vf32 energy = {0}, least = v_splat(__builtin_inff());
    SATU_WINOGRAD_PASS(winograd_output_columns, tile->y, tile, offset, bytes, between, &energy)
    SATU_WINOGRAD_PASS(winograd_output_lines, tile->x, tile, offset, bytes, between, &least)
    accurate &= for_isa(winograd_is_accurate)(tile, between, energy, least);
  }
  return accurate;
}

static void for_isa(combine)(const float *factors, size_t count, const uint8_t *in, size_t stride, size_t length,
                             float *out) {
  for (size_t at = 0; at < length; at += SATU_LANES) {
    vf32 sum = {0};
    for (size_t i = 0; i < count; i++)
      sum = v_fma(v_splat(factors[i]), (vf32)v_load(in + i * stride + at * SATU_WORD), sum);
    v_store(out + at, (vu32)sum);
  }
}
