#include "affinity.h"

#include <sched.h>

namespace skiff::cli {
namespace {

cpu_set_t initial_cpus;

void SaveAffinity(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  sched_getaffinity(0, sizeof(initial_cpus), &initial_cpus);
}

// The functions in this section run before the initialiser of any shared library.
[[gnu::section(".preinit_array"), gnu::used]] constexpr auto kSaveAffinity = SaveAffinity;

}  // namespace

// If the set could not be read, it is empty, and the kernel refuses it.
void RestoreAffinity() { sched_setaffinity(0, sizeof(initial_cpus), &initial_cpus); }

}  // namespace skiff::cli
