#include "operators/cpu/instruction_sets.h"

#include <hwy/targets.h>

#include <array>
#include <cstdlib>
#include <string_view>

#include "framework/check.h"

#if HWY_ARCH_X86
#include <cpuid.h>
#endif

namespace skiff::ops::cpu {
namespace {

struct Limit {
  std::string_view name;
  int64_t disabled_targets;
  bool allows_vnni;
};

constexpr std::array<Limit, 6> kLimits = {{{"", 0, true},
                                           {"sse4", HWY_AVX2 | HWY_AVX3, false},
                                           {"avx2", HWY_AVX3, false},
                                           {"avx2_vnni", HWY_AVX3, true},
                                           {"avx512", 0, false},
                                           {"avx512_vnni", 0, true}}};

Limit ApplyLimit() {
  const char* value = std::getenv("SKIFF_MAX_ISA");
  for (const Limit& limit : kLimits) {
    if (limit.name != (value != nullptr ? value : "")) continue;
    if (limit.disabled_targets != 0) hwy::DisableTargets(limit.disabled_targets);
    return limit;
  }
  Fail(ErrorKind::kValue,
       "SKIFF_MAX_ISA is \"{}\", expected sse4, avx2, avx2_vnni, avx512 or avx512_vnni", value);
}

const Limit& CurrentLimit() {
  static const Limit kLimit = ApplyLimit();
  return kLimit;
}

// EAX, EBX, ECX and EDX for a part of the CPU's extended features. They are zero if it has none.
std::array<unsigned, 4> ExtendedFeatures([[maybe_unused]] unsigned part) {
  std::array<unsigned, 4> registers{};
#if HWY_ARCH_X86
  auto& [eax, ebx, ecx, edx] = registers;
  __get_cpuid_count(7, part, &eax, &ebx, &ecx, &edx);
#endif
  return registers;
}

}  // namespace

void LimitInstructionSets() { CurrentLimit(); }

bool UsesAvxVnni() {
  static const bool kUses = CurrentLimit().allows_vnni && (ExtendedFeatures(1)[0] & 1U << 4) != 0;
  return kUses;
}

bool UsesAvx512Vnni() {
  static const bool kUses = CurrentLimit().allows_vnni && (ExtendedFeatures(0)[2] & 1U << 11) != 0;
  return kUses;
}

bool SplitsWideVectors() {
#if HWY_ARCH_X86
  return __builtin_cpu_is("amdfam19h");
#else
  return false;
#endif
}

}  // namespace skiff::ops::cpu
