// Primitives in plain C, for the sets of four lanes that have no instruction for them.
typedef struct {
  const uint8_t *bytes;
} v_table;

SATU_INLINE v_table v_load_table(const uint8_t *bytes) { return (v_table){bytes}; }

SATU_INLINE vu8 v_look_up(const v_table *table, vu8 x) {
  SATU_EACH(i, 16) x[i] = table->bytes[x[i]];
  return x;
}

SATU_INLINE vu32 v_gather(const void *address, vu32 offsets) {
  SATU_EACH(i, 4) offsets[i] = satu_read_u32((const uint8_t *)address + offsets[i], 0);
  return offsets;
}

SATU_INLINE vf64 v_load_as_doubles(const void *address) {
  return (vf64){satu_read_i32(address, 0), satu_read_i32(address, 1)};
}
SATU_INLINE vi32 v_from_doubles(vf64 first, vf64 second) {
  return (vi32){(int32_t)first[0], (int32_t)first[1], (int32_t)second[0], (int32_t)second[1]};
}

SATU_INLINE int32_t v_largest_lane(vi32 x) { return (int32_t)satu_max(satu_max(x[0], x[1]), satu_max(x[2], x[3])); }
SATU_INLINE uint32_t v_sum_lanes(vu32 x) { return x[0] + x[1] + x[2] + x[3]; }

SATU_INLINE vf32 v_from_halves(const void *address) {
  vu32 halves;
  SATU_EACH(i, 4) halves[i] = satu_read_u16(address, (size_t)i);
  const vu32 rest = halves & 0x7fff;
  const vf32 normal = (vf32)(((rest << 13) + (112U << 23)) | ((vu32)(rest >= 0x7c00) & 0x7f800000));
  return (vf32)((vu32)v_select(rest < 0x400, v_to_float(rest) * 0x1p-24F, normal) | (halves & 0x8000) << 16);
}

SATU_INLINE void v_store_halves(uint16_t *address, vf32 x) {
  SATU_EACH(i, 4) address[i] = satu_float_to_f16(x[i]);
}
