#include "skiff/checkpoint.h"

#include <cstring>
#include <string_view>

#include "framework/check.h"
#include "proto/file.h"
#include "skiff/io.h"

namespace skiff {
namespace {

constexpr std::string_view kMagic = "SKIFFCKP";
constexpr uint64_t kVersion = 1;

// 64-bit FNV-1a.
class Checksum {
 public:
  void Add(std::string_view bytes) {
    for (const unsigned char byte : bytes) value_ = (value_ ^ byte) * 0x100000001B3;
  }

  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0xCBF29CE484222325;
};

class Writer {
 public:
  explicit Writer(std::ostream& stream) : stream_(stream) {}

  void Bytes(std::string_view bytes) {
    checksum_.Add(bytes);
    stream_ << bytes;
  }
  void Number(uint64_t number) { Bytes({reinterpret_cast<const char*>(&number), sizeof(number)}); }
  void Text(std::string_view text) {
    Number(text.size());
    Bytes(text);
  }
  void Finish() { Number(checksum_.value()); }

 private:
  std::ostream& stream_;
  Checksum checksum_;
};

[[noreturn]] void FailDamaged() {
  Fail(ErrorKind::kFormat, "the checkpoint is cut short or damaged");
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(uint64_t count) {
    if (count > rest_.size()) FailDamaged();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    checksum_.Add(bytes);
    return bytes;
  }
  uint64_t Number() {
    uint64_t number = 0;
    std::memcpy(&number, Bytes(sizeof(number)).data(), sizeof(number));
    return number;
  }
  std::string_view Text() { return Bytes(Number()); }

  // A count, and that many pairs of texts.
  std::map<std::string_view, std::string_view> Pairs() {
    std::map<std::string_view, std::string_view> pairs;
    for (uint64_t count = Number(); count > 0; --count) {
      const std::string_view name = Text();
      pairs[name] = Text();
    }
    return pairs;
  }

  void Finish() {
    const uint64_t expected = checksum_.value();
    if (Number() != expected || !rest_.empty()) FailDamaged();
  }

 private:
  std::string_view rest_;
  Checksum checksum_;
};

Checkpoint ParseCheckpoint(std::string_view bytes) {
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
    Fail(ErrorKind::kFormat, "it is not a skiff checkpoint");
  }
  Reader reader(bytes);
  reader.Bytes(kMagic.size());
  if (const uint64_t version = reader.Number(); version != kVersion) {
    Fail(ErrorKind::kFormat, "the checkpoint has version {}, and this skiff reads version {}",
         version, kVersion);
  }
  Checkpoint checkpoint{.steps = static_cast<int64_t>(reader.Number()), .seed = reader.Number()};
  const auto notes = reader.Pairs();
  const auto records = reader.Pairs();
  reader.Finish();
  if (checkpoint.steps < 0) FailDamaged();

  for (const auto& [name, text] : notes) checkpoint.notes.emplace(name, text);
  for (const auto& [name, record] : records) {
    checkpoint.variables.Set(std::string(name), ParseTensor(record));
  }
  return checkpoint;
}

}  // namespace

void SaveCheckpoint(const Checkpoint& checkpoint, const std::filesystem::path& file) {
  Require(checkpoint.steps >= 0, "the checkpoint has {} steps", checkpoint.steps);
  ReplaceFile(file, [&](std::ostream& stream) {
    Writer writer(stream);
    writer.Bytes(kMagic);
    writer.Number(kVersion);
    writer.Number(static_cast<uint64_t>(checkpoint.steps));
    writer.Number(checkpoint.seed);
    writer.Number(checkpoint.notes.size());
    for (const auto& [name, text] : checkpoint.notes) {
      writer.Text(name);
      writer.Text(text);
    }
    const std::vector<std::string> names = checkpoint.variables.Names();
    writer.Number(names.size());
    for (const std::string& name : names) {
      writer.Text(name);
      writer.Text(SerializeTensor(checkpoint.variables.Get(name)));
    }
    writer.Finish();
  });
}

Checkpoint LoadCheckpoint(const std::filesystem::path& file) {
  const std::string bytes = ReadRegularFile(file);
  try {
    return ParseCheckpoint(bytes);
  } catch (const Error& error) {
    throw error.In(file.string());
  }
}

}  // namespace skiff
