#pragma once

namespace skiff::cli {

// Gives the calling thread the CPUs that the process started with. ImageMagick brings in OpenMP,
// which pins the main thread to one CPU as it loads if OMP_PROC_BIND or OMP_PLACES is set. Every
// thread of a run would inherit that.
void RestoreAffinity();

}  // namespace skiff::cli
