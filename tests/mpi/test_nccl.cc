// A stand-in for NCCL, on the streams of `TestPlace`. It takes the elements to the host and back.

#include <nccl.h>

#include <string_view>

#include "framework/device.h"
#include "skiff/mpi.h"

namespace {

constexpr std::string_view kId = "made by rank 0";

template <typename Collective>
ncclResult_t ThroughHost(const void* from, void* to, size_t count, ncclDataType_t type,
                         cudaStream_t handle, Collective collective) {
  if (type != ncclUint8 && type != ncclFloat32 && type != ncclFloat64) return ncclInvalidArgument;
  using enum skiff::DType;
  const skiff::DType dtype =
      type == ncclUint8 ? kUint8 : (type == ncclFloat32 ? kFloat32 : kFloat64);
  skiff::LoDTensor host(dtype, {static_cast<int64_t>(count)});
  skiff::Stream& stream = *reinterpret_cast<skiff::Stream*>(handle);
  stream.Download(host.address(), from, host.size_bytes());
  stream.Wait();
  collective({host.address(), host.numel(), dtype});
  stream.Upload(to, host.address(), host.size_bytes());
  stream.Wait();  // A large upload reads `host` until then.
  return ncclSuccess;
}

}  // namespace

// For the test, which finds them by name.
extern "C" {
[[gnu::visibility("default")]] bool link_is_broken = false;
[[gnu::visibility("default")]] int aborts = 0;
}

// NOLINTBEGIN(readability-*): the names are NCCL's
const char* ncclGetErrorString(ncclResult_t /*result*/) { return "the stand-in refused"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  kId.copy(id->internal, kId.size());
  return skiff::JoinMpi().rank() == 0 ? ncclSuccess : ncclInvalidUsage;
}

ncclResult_t ncclCommInitRank(ncclComm_t* /*communicator*/, int size, ncclUniqueId id, int rank) {
  const skiff::Group& group = skiff::JoinMpi();
  return id.internal == kId && size == group.size() && rank == group.rank() ? ncclSuccess
                                                                            : ncclInvalidUsage;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*communicator*/, ncclResult_t* state) {
  *state = link_is_broken ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t /*communicator*/) {
  ++aborts;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t /*communicator*/, cudaStream_t stream) {
  if (op != ncclSum) return ncclInvalidArgument;
  return ThroughHost(from, to, count, type, stream, [](const skiff::Group::Buffer& buffer) {
    skiff::JoinMpi().AllReduceSum(buffer);
  });
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t /*communicator*/, cudaStream_t stream) {
  return ThroughHost(from, to, count, type, stream, [root](const skiff::Group::Buffer& buffer) {
    skiff::JoinMpi().Broadcast(buffer, root);
  });
}
// NOLINTEND(readability-*)
