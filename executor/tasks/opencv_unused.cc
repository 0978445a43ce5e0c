// Static OpenCV refers to these from code that the toolkit never reaches: OpenGL buffers, and the
// algebra of large matrices. Defining them keeps X11, BLAS and Fortran's runtime out of the
// process.

#include <cstdlib>

#define SKIFF_NEVER_CALLED(name) \
  extern "C" void name() { std::abort(); }

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
SKIFF_NEVER_CALLED(glXGetProcAddressARB)
SKIFF_NEVER_CALLED(cblas_cgemm)
SKIFF_NEVER_CALLED(cblas_dgemm)
SKIFF_NEVER_CALLED(cblas_sgemm)
SKIFF_NEVER_CALLED(cblas_zgemm)
SKIFF_NEVER_CALLED(dgels_)
SKIFF_NEVER_CALLED(dgeqrf_)
SKIFF_NEVER_CALLED(dgesdd_)
SKIFF_NEVER_CALLED(dgesv_)
SKIFF_NEVER_CALLED(dgetrf_)
SKIFF_NEVER_CALLED(dposv_)
SKIFF_NEVER_CALLED(dpotrf_)
SKIFF_NEVER_CALLED(sgels_)
SKIFF_NEVER_CALLED(sgeqrf_)
SKIFF_NEVER_CALLED(sgesdd_)
SKIFF_NEVER_CALLED(sgesv_)
SKIFF_NEVER_CALLED(sgetrf_)
SKIFF_NEVER_CALLED(sposv_)
SKIFF_NEVER_CALLED(spotrf_)
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
