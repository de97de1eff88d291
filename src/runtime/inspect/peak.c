#include "backends/cpu/cpu.h"
#include "os/cpu.h"
#include "runtime/inspect/report.h"

satu_status satu_measure_peak(const char *isa, int threads, double peak[SATU_UNIT_COUNT], satu_error *err) {
  unsigned features;
  SATU_TRY(satu_cpu_features(isa, &features, err));
  return satu_cpu_peak(features, threads, peak, err);
}
