#include "mpi/nccl_group.h"

#include <nccl.h>

#include "framework/check.h"
#include "operators/cuda/shared_library.h"

namespace skiff {
namespace {

// Loaded at run time, so that training on CPUs needs none of it.
struct Nccl {
  cuda::SharedLibrary library{"libnccl.so.2"};
  SKIFF_IMPORT(ncclAllReduce);
  SKIFF_IMPORT(ncclBroadcast);
  SKIFF_IMPORT(ncclCommAbort);
  SKIFF_IMPORT(ncclCommGetAsyncError);
  SKIFF_IMPORT(ncclCommInitRank);
  SKIFF_IMPORT(ncclGetErrorString);
  SKIFF_IMPORT(ncclGetUniqueId);
};

ncclDataType_t NcclTypeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return ncclFloat32;
    case DType::kFloat64: return ncclFloat64;
    case DType::kInt32: return ncclInt32;
    case DType::kInt64: return ncclInt64;
    default: Fail(ErrorKind::kType, "skiff does not add up {} between GPUs", dtype);
  }
}

class NcclGroup final : public Group {
 public:
  explicit NcclGroup(Group& hosts) : Group(hosts.position()) {
    if (!nccl_.library.missing().empty()) {
      Fail(ErrorKind::kUnsupported, "training on several GPUs needs {}: {}", nccl_.library.file(),
           nccl_.library.problem());
    }
    ncclUniqueId id{};
    if (rank() == 0) Check(nccl_.ncclGetUniqueId(&id), "ncclGetUniqueId");
    hosts.Broadcast({&id, sizeof(id), DType::kUint8}, 0);
    Check(nccl_.ncclCommInitRank(&communicator_, size(), id, rank()), "ncclCommInitRank");
  }

  void AllReduceSum(const Buffer& buffer) override {
    Check(nccl_.ncclAllReduce(buffer.data, buffer.data, static_cast<size_t>(buffer.count),
                              NcclTypeOf(buffer.dtype), ncclSum, Communicator(),
                              static_cast<cudaStream_t>(buffer.stream)),
          "ncclAllReduce");
  }

  void Broadcast(const Buffer& buffer, int root) override {
    const auto bytes = static_cast<size_t>(buffer.count * SizeOf(buffer.dtype));
    Check(nccl_.ncclBroadcast(buffer.data, buffer.data, bytes, ncclUint8, root, Communicator(),
                              static_cast<cudaStream_t>(buffer.stream)),
          "ncclBroadcast");
  }

  void CheckQueued() override {
    if (aborted_) return;
    ncclResult_t state = ncclSuccess;
    Check(nccl_.ncclCommGetAsyncError(communicator_, &state), "ncclCommGetAsyncError");
    if (state == ncclSuccess || state == ncclInProgress) return;
    aborted_ = true;
    nccl_.ncclCommAbort(communicator_);
    Check(state, "the link to another GPU");
  }

 private:
  ncclComm_t Communicator() const {
    if (aborted_) Fail(ErrorKind::kDevice, "the link to another GPU has failed earlier");
    return communicator_;
  }

  void Check(ncclResult_t status, std::string_view call) const {
    if (status == ncclSuccess) return;
    Fail(ErrorKind::kDevice, "{} failed: {}; NCCL_DEBUG=WARN shows why", call,
         nccl_.ncclGetErrorString(status));
  }

  Nccl nccl_;
  ncclComm_t communicator_ = nullptr;  // lives as long as the process, unless it is aborted
  bool aborted_ = false;
};

}  // namespace

std::unique_ptr<Group> JoinNccl(Group& hosts) { return std::make_unique<NcclGroup>(hosts); }

}  // namespace skiff
