// The one function of libskiff_mpi, which is the CMake target skiff::mpi.

#pragma once

#include "skiff/group.h"

#pragma GCC visibility push(default)
namespace skiff {

// All the processes that mpirun started, or this one alone without it. It uses MPI on the host, and
// NCCL on GPUs. Every call returns the same group, which is for the thread that made the first.
//
// It starts MPI, unless the program has. In that case the program ends MPI too. Otherwise MPI ends
// with the process, and an exit status other than 0 ends all the ranks. So a rank that meets an
// error need only report it and exit.
Group& JoinMpi();

}  // namespace skiff
#pragma GCC visibility pop
