#include "proto/tensor_record.h"

#include <array>
#include <bit>
#include <utility>

#include "framework/check.h"
#include "proto/lookalike.h"
#include "skiff/framework.pb.h"

namespace skiff {
namespace {

static_assert(std::endian::native == std::endian::little, "records are little-endian");

constexpr uint32_t kRecordVersion = 0;

[[noreturn]] void FailOnRecord() {
  Fail(ErrorKind::kFormat, "it is not a saved tensor, or is damaged");
}

void WriteBytes(std::span<const std::byte> bytes, std::ostream& stream) {
  stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

template <typename T>
void WriteNumber(T number, std::ostream& stream) {
  WriteBytes(std::as_bytes(std::span(&number, 1)), stream);
}

}  // namespace

RecordReader::RecordReader(std::istream& stream) : stream_(stream) {
  remaining_ = stream.seekg(0, std::ios::end).tellg();
  if (remaining_ < 0) Fail(ErrorKind::kIo, "it is not a regular file");
  std::array<char, 32> start{};
  stream.seekg(0).read(start.data(), std::min(remaining_, std::ssize(start)));
  RefuseLookalike({start.data(), start.size()});
  // A tensor record starts with a zero byte, while a program in any format starts with one of these
  // characters.
  if (std::string_view("\n{#b").find(start[0]) != std::string_view::npos)
    Fail(ErrorKind::kFormat, "it looks like a program, not weights; are the two paths swapped?");
  stream.seekg(0);
}

void RecordReader::RequireBytes(uint64_t count) const {
  if (std::cmp_greater(count, remaining_)) {
    Fail(ErrorKind::kFormat, "the file is cut short: {} more bytes are needed and {} remain", count,
         remaining_);
  }
}

void RecordReader::ReadBytes(std::span<std::byte> bytes) {
  RequireBytes(bytes.size());
  if (!stream_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    Fail(ErrorKind::kIo, "reading failed");
  }
  remaining_ -= std::ssize(bytes);
}

template <typename T>
T RecordReader::ReadNumber() {
  T number{};
  ReadBytes(std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

void RecordReader::ReadVersion() {
  if (ReadNumber<uint32_t>() != kRecordVersion) FailOnRecord();
}

LoD RecordReader::ReadLoD() {
  std::vector<LoD::Level> offsets;
  for (auto levels = ReadNumber<uint64_t>(); levels > 0; --levels) {
    const auto size = ReadNumber<uint64_t>();
    if (size == 0 || size % sizeof(int64_t) != 0) FailOnRecord();
    RequireBytes(size);
    ReadBytes(std::as_writable_bytes(std::span(offsets.emplace_back(size / sizeof(int64_t)))));
  }
  return LoD::FromOffsets(std::move(offsets));
}

LoDTensor RecordReader::Read() {
  ReadVersion();
  LoD lod = ReadLoD();
  ReadVersion();

  const auto size = ReadNumber<uint32_t>();
  RequireBytes(size);
  std::string encoded(size, '\0');
  ReadBytes(std::as_writable_bytes(std::span(encoded)));
  wire::VarType::TensorDesc desc;
  if (!desc.ParsePartialFromString(encoded) || !desc.IsInitialized()) FailOnRecord();
  const Dims dims(desc.dims().begin(), desc.dims().end());
  if (std::ranges::any_of(dims, [](int64_t extent) { return extent < 0; })) FailOnRecord();
  const auto dtype = static_cast<DType>(desc.data_type());

  RequireBytes(static_cast<uint64_t>((Dim(Numel(dims)) * SizeOf(dtype)).value()));
  LoDTensor tensor(dtype, dims);
  ReadBytes(tensor.bytes());
  if (dtype == DType::kBool) {  // Any byte but 0 and 1 is undefined behaviour in a bool.
    for (std::byte& flag : tensor.bytes()) flag = static_cast<std::byte>(flag != std::byte{0});
  }
  return tensor.WithLoD(std::move(lod));
}

void WriteRecord(const LoDTensor& tensor, std::ostream& stream) {
  WriteNumber(kRecordVersion, stream);
  WriteNumber<uint64_t>(tensor.lod().offsets().size(), stream);
  for (const LoD::Level& level : tensor.lod().offsets()) {
    WriteNumber<uint64_t>(level.size() * sizeof(int64_t), stream);
    WriteBytes(std::as_bytes(std::span(level)), stream);
  }
  WriteNumber(kRecordVersion, stream);

  wire::VarType::TensorDesc desc;
  desc.set_data_type(static_cast<wire::VarType::Type>(tensor.dtype()));
  desc.mutable_dims()->Assign(tensor.dims().begin(), tensor.dims().end());
  const std::string encoded = desc.SerializeAsString();
  WriteNumber(static_cast<uint32_t>(encoded.size()), stream);
  stream << encoded;
  WriteBytes(tensor.ToHost().bytes(), stream);
}

}  // namespace skiff
