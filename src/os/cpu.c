#include "os/cpu.h"

#include <stdlib.h>

#include "base/arith.h"
#include "os/thread.h"

#ifdef __x86_64__
#include <cpuid.h>

static bool cpu_has_all(unsigned word, unsigned bits) { return (word & bits) == bits; }

static unsigned cpu_detect(void) {
  enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xe6, LEAF7_1_AVX_VNNI = 1 << 4, LEAF7_1_BF16 = 1 << 5 };
  unsigned a, b, c, d, saved, unused, extended = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !cpu_has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
  __asm__("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
  if (!cpu_has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2)) return 0;
  if (a >= 1) __get_cpuid_count(7, 1, &extended, &unused, &unused, &unused);
  unsigned features = SATU_CPU_AVX2 | (extended & LEAF7_1_AVX_VNNI ? SATU_CPU_AVX_VNNI : 0);
  if (cpu_has_all(saved, SAVES_ZMM) && cpu_has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
      (c & bit_AVX512VNNI)) {
    features |= SATU_CPU_AVX512;
    if (c & bit_AVX512VBMI) features |= SATU_CPU_AVX512_VBMI;
    if (extended & LEAF7_1_BF16) features |= SATU_CPU_AVX512_BF16;
  }
  return features;
}
#elif defined(__aarch64__)
#ifdef __APPLE__
#include <sys/sysctl.h>

static bool cpu_reports(const char *name) {
  int present = 0;
  size_t size = sizeof present;
  return sysctlbyname(name, &present, &size, NULL, 0) == 0 && present;
}

static bool cpu_has_dotprod(void) { return cpu_reports("hw.optional.arm.FEAT_DotProd"); }
static bool cpu_has_i8mm(void) { return cpu_reports("hw.optional.arm.FEAT_I8MM"); }
static bool cpu_is_like_a72(void) { return false; }
#else
#include <sys/auxv.h>

// HWCAP_ASIMDDP and HWCAP2_I8MM, which older C libraries lack. The kernel reports what all cores have.
static bool cpu_has_dotprod(void) { return getauxval(AT_HWCAP) & 1 << 20; }
static bool cpu_has_i8mm(void) { return getauxval(AT_HWCAP2) & 1 << 13; }

// With HWCAP_CPUID, the kernel lets programs read the model of the core that they are on.
static bool cpu_is_like_a72(void) {
  const uint64_t maker_and_part = 0xff00fff0, cortex_a57 = 0x4100d070, cortex_a72 = 0x4100d080;
  uint64_t model = 0;
  if (getauxval(AT_HWCAP) & 1 << 11) __asm__ volatile("mrs %0, midr_el1" : "=r"(model));
  return (model & maker_and_part) == cortex_a57 || (model & maker_and_part) == cortex_a72;
}
#endif

static unsigned cpu_detect(void) {
  if (!cpu_has_dotprod()) return SATU_CPU_NEON | (cpu_is_like_a72() ? SATU_CPU_NEON_A72 : 0);
  return SATU_CPU_NEON | SATU_CPU_DOTPROD | (cpu_has_i8mm() ? SATU_CPU_I8MM : 0);
}
#else
static unsigned cpu_detect(void) { return 0; }
#endif

satu_status satu_cpu_features(const char *ceiling, unsigned *features, satu_error *err) {
  enum { ALL_AVX512 = SATU_CPU_AVX512 | SATU_CPU_AVX512_VBMI | SATU_CPU_AVX512_BF16 };
  static const struct {
    const char *name;
    unsigned above;
  } ceilings[] = {{"portable", ~0U},
                  {"avx2", SATU_CPU_AVX_VNNI | ALL_AVX512},
                  {"avxvnni", ALL_AVX512},
                  {"avx512", 0},
                  {"neon", SATU_CPU_NEON_A72 | SATU_CPU_DOTPROD | SATU_CPU_I8MM},
                  {"neon-a72", SATU_CPU_DOTPROD | SATU_CPU_I8MM},
                  {"dotprod", SATU_CPU_I8MM},
                  {"i8mm", 0},
                  {"", 0}};
  if (!ceiling) ceiling = getenv("SATU_ISA"); // NOLINT(concurrency-mt-unsafe)
  if (!ceiling) ceiling = "";
  for (size_t i = 0; i < SATU_COUNT(ceilings); i++) {
    if (strcmp(ceiling, ceilings[i].name) != 0) continue;
    *features = cpu_detect() & ~ceilings[i].above;
    return SATU_OK;
  }
  return satu_fail(err, SATU_INVALID_ARGUMENT,
                   "unknown instruction set \"%s\": the choices are portable, avx2, avxvnni, avx512, neon, neon-a72, "
                   "dotprod and i8mm",
                   ceiling);
}

size_t satu_l2_bytes(void) {
  const size_t bytes = satu_reported_l2_bytes();
  return bytes > 0 ? (size_t)satu_clamp((int64_t)bytes, 256 << 10, 2 << 20) : 512 << 10;
}
