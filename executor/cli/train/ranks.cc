#include "train/ranks.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <thread>

#include "framework/check.h"
#include "skiff/placement.h"
#include "skiff/threads.h"
#include "text.h"

#ifdef SKIFF_WITH_MPI
#include "skiff/mpi.h"
#endif

namespace skiff::cli {
namespace {

// Reads the number of processes from the variables that Open MPI, MPICH and Slurm set.
int CountLaunched() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started yet
    if (const char* count = std::getenv(name)) return ParseNumber<int>(count).value_or(1);
  }
  return 1;
}

}  // namespace

Ranks::Ranks() {
  const int launched = CountLaunched();
  if (launched <= 1) return;
#ifdef SKIFF_WITH_MPI
  group_ = &JoinMpi();
  if (group_->size() == launched) return;
  Fail(
      "{} processes were started, but MPI joins {}; use the mpirun of the MPI that skiff was built "
      "with",
      launched, group_->size());
#else
  Fail(
      "this skiff was built without MPI, so its {} processes would each train alone; build it with "
      "-DSKIFF_WITH_MPI=ON",
      launched);
#endif
}

void Ranks::Assign(ModelOptions& options) const {
  if (is_alone()) return;
  const Group::Position& position = group_->position();
  options.execution.group = group_;
  if (auto* gpu = std::get_if<CUDAPlace>(&options.place))
    *gpu = GpuOfRank(*gpu, position.local_rank, CountGpus());
  if (options.execution.threads > 0) return;
  // mpirun may have bound the rank to its own cores, or to cores that others use too.
  const int share = static_cast<int>(std::thread::hardware_concurrency()) / position.local_size;
  options.execution.threads = std::clamp(share, 1, Threads::Resolve(0));
}

std::string Ranks::Broadcast(std::string own) const {
  if (is_alone()) return own;
  own.resize(static_cast<size_t>(Gather(std::ssize(own)).front()));
  group_->Broadcast({own.data(), std::ssize(own), DType::kUint8}, 0);
  return own;
}

std::vector<int64_t> Ranks::Gather(int64_t own) const {
  if (is_alone()) return {own};
  std::vector<int64_t> all(static_cast<size_t>(group_->size()));
  all[static_cast<size_t>(group_->rank())] = own;
  group_->AllReduceSum({all.data(), std::ssize(all), DType::kInt64});
  return all;
}

void Ranks::RequireSame(const std::string& what, const std::string& value) const {
  const std::vector<int64_t> all = Gather(static_cast<int64_t>(std::hash<std::string>()(value)));
  const auto other = std::ranges::find_if(all, [&](int64_t hash) { return hash != all.front(); });
  if (other != all.end()) Fail("{} differs between rank 0 and rank {}", what, other - all.begin());
}

// If rank 0 has failed too, it ends this process during the wait, so the error appears only once.
void Ranks::FailAfterRoot(const std::exception& error) const {
  std::this_thread::sleep_for(std::chrono::seconds(2));
  Fail("rank {}: {}", group_->rank(), error.what());
}

}  // namespace skiff::cli
