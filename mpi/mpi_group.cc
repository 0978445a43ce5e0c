#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "framework/check.h"
#include "mpi/nccl_group.h"
#include "skiff/mpi.h"

namespace skiff {
namespace {

void CheckMpi(int status, std::string_view call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  Fail(ErrorKind::kIo, "{} failed: {}", call, text.data());
}

MPI_Datatype MpiTypeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return MPI_FLOAT;
    case DType::kFloat64: return MPI_DOUBLE;
    case DType::kInt32: return MPI_INT32_T;
    case DType::kInt64: return MPI_INT64_T;
    default: Fail(ErrorKind::kType, "MPI cannot add up {}", dtype);
  }
}

// MPI counts in an int, so this calls `function(data, count)` for pieces of at most 2³⁰ items.
template <typename Function>
void InPieces(void* data, int64_t count, int64_t item_bytes, Function function) {
  constexpr int64_t kPiece = int64_t{1} << 30;
  for (int64_t first = 0; first < count; first += kPiece) {
    function(static_cast<std::byte*>(data) + first * item_bytes,
             static_cast<int>(std::min(kPiece, count - first)));
  }
}

// MPI_Finalize waits for all ranks, which after an error are waiting for this one.
void EndMpi(int status, void* /*nothing*/) {
  int ended = 0;
  MPI_Finalized(&ended);
  if (ended != 0) return;
  std::fflush(nullptr);
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  status == 0 || size == 1 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
}

// A communicator of its own keeps skiff's messages apart from the program's.
MPI_Comm StartMpi() {
  int started = 0;
  CheckMpi(MPI_Initialized(&started), "MPI_Initialized");
  if (started == 0) {
    int provided = 0;
    CheckMpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
    on_exit(EndMpi, nullptr);
  }
  MPI_Comm world = MPI_COMM_NULL;
  CheckMpi(MPI_Comm_dup(MPI_COMM_WORLD, &world), "MPI_Comm_dup");
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  return world;
}

Group::Position PositionIn(MPI_Comm world) {
  Group::Position position;
  MPI_Comm machine = MPI_COMM_NULL;
  CheckMpi(MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
           "MPI_Comm_split_type");
  MPI_Comm_rank(world, &position.rank);
  MPI_Comm_size(world, &position.size);
  MPI_Comm_rank(machine, &position.local_rank);
  MPI_Comm_size(machine, &position.local_size);
  MPI_Comm_free(&machine);
  return position;
}

class MpiGroup final : public Group {
 public:
  explicit MpiGroup(MPI_Comm world) : Group(PositionIn(world)), world_(world) {}

  void AllReduceSum(const Buffer& buffer) override {
    if (buffer.stream != nullptr) {
      Gpus().AllReduceSum(buffer);
      return;
    }
    InPieces(buffer.data, buffer.count, SizeOf(buffer.dtype), [&](void* data, int count) {
      CheckMpi(MPI_Allreduce(MPI_IN_PLACE, data, count, MpiTypeOf(buffer.dtype), MPI_SUM, world_),
               "MPI_Allreduce");
    });
  }

  void Broadcast(const Buffer& buffer, int root) override {
    if (buffer.stream != nullptr) {
      Gpus().Broadcast(buffer, root);
      return;
    }
    InPieces(buffer.data, buffer.count * SizeOf(buffer.dtype), 1, [&](void* data, int count) {
      CheckMpi(MPI_Bcast(data, count, MPI_BYTE, root, world_), "MPI_Bcast");
    });
  }

  void CheckQueued() override {
    if (gpus_ != nullptr) gpus_->CheckQueued();
  }

 private:
  Group& Gpus() {
    if (gpus_ == nullptr) gpus_ = JoinNccl(*this);
    return *gpus_;
  }

  MPI_Comm world_;
  std::unique_ptr<Group> gpus_;
};

}  // namespace

// Never destroyed: MPI and CUDA may have shut down by then.
Group& JoinMpi() {
  static auto& group = *new MpiGroup(StartMpi());
  return group;
}

}  // namespace skiff
