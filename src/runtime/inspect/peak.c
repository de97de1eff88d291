#include "backends/cpu/cpu.h"
#include "os/cpu.h"

satu_status satu_measure_peaks(const char *isa, int threads, double *peaks, size_t count, satu_error *err) {
  unsigned features;
  double measured[SATU_UNIT_COUNT];
  SATU_TRY(satu_cpu_features(isa, &features, err));
  SATU_TRY(satu_cpu_peak(features, threads, measured, err));
  for (size_t unit = 0; unit < count; unit++) peaks[unit] = unit < SATU_UNIT_COUNT ? measured[unit] : 0;
  return SATU_OK;
}
