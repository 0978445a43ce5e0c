#pragma once

#include <cstddef>
#include <span>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif
#endif

namespace skiff {

// Tells AddressSanitizer, in a build with it, whether to report any access to these bytes.
inline void SetPoisoned([[maybe_unused]] std::span<const std::byte> bytes,
                        [[maybe_unused]] bool poisoned) {
#ifdef ASAN_POISON_MEMORY_REGION
  (poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(bytes.data(),
                                                                           bytes.size());
#endif
}

}  // namespace skiff
