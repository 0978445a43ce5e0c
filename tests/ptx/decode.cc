#include "tests/ptx/decode.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "tests/ptx/arithmetic.h"

namespace skiff::ptx {
namespace {

using Kind = Instruction::Kind;

// Takes the parts of an opcode as it understands them, and refuses one with a part left over.
class Decoder {
 public:
  Decoder(std::string_view opcode, const std::vector<Operand>& operands)
      : opcode_(opcode), operands_(operands) {
    for (const auto part : std::views::split(opcode, '.'))
      parts_.emplace_back(part.begin(), part.end());
  }

  Instruction Run() {
    static const std::map<std::string_view, Kind> kCollectives = {
        {"bar.sync", Kind::kBlockBarrier},
        {"bar.warp.sync", Kind::kWarpBarrier},
        {"shfl.sync.bfly.b32", Kind::kShuffleXor},
        {"match.any.sync.b64", Kind::kMatchAny},
        {"vote.sync.any.pred", Kind::kVoteAny}};
    if (const auto collective = kCollectives.find(opcode_); collective != kCollectives.end()) {
      DecodeCollective(collective->second);
    } else if (opcode_ == "ret") {
      out_.kind = Kind::kReturn;
    } else if (Accept("ld")) {
      Accept("nc");  // a hint for the caches
      DecodeAccess(Kind::kLoad, At(1), At(0), out_.results);
    } else if (Accept("st")) {
      DecodeAccess(Kind::kStore, At(0), At(1), out_.sources);
    } else if (Accept("atom")) {
      DecodeAtomic();
    } else if (opcode_.starts_with("mov.b") &&
               At(0).registers.size() + At(1).registers.size() > 2) {
      DecodePacking();
    } else {
      DecodeComputation();
    }
    return out_;
  }

 private:
  void Require(bool condition) const {
    if (!condition) throw Fault(fmt::format("the interpreter does not know {}", opcode_));
  }

  bool Accept(std::string_view part) { return std::erase(parts_, part) > 0; }

  const Operand& At(size_t index) const {
    Require(index < operands_.size() && operands_[index].registers.size() <= 4);
    return operands_[index];
  }

  Register Single(size_t index) const {
    Require(At(index).registers.size() == 1);
    return At(index).registers[0];
  }

  void TakeSources(size_t first) {
    Require(operands_.size() <= first + out_.sources.size());
    for (size_t i = first; i < operands_.size(); ++i) out_.sources[i - first] = Single(i);
  }

  void DecodeCollective(Kind kind) {
    out_.kind = kind;
    out_.sources[3] = Single(operands_.size() - 1);
    if (operands_.size() == 1) return;
    std::ranges::copy(At(0).registers, out_.results.begin());
    TakeSources(1);
  }

  void DecodeAddress(const Operand& address) {
    Require(address.registers.size() == 1);
    out_.address = address.registers[0];
    out_.offset = address.offset;
    for (const auto& [name, space] : {std::pair("param", Space::kParameters),
                                      {"local", Space::kLocal},
                                      {"shared", Space::kShared},
                                      {"global", Space::kGlobal}}) {
      if (Accept(name)) out_.space = space;
    }
    Require(!parts_.empty());
    out_.bytes = BytesOfType(parts_.back());
    out_.is_signed = parts_.back().starts_with('s');
    out_.is_float = parts_.back().starts_with('f');
  }

  void DecodeAccess(Kind kind, const Operand& address, const Operand& values,
                    std::array<Register, 4>& registers) {
    out_.kind = kind;
    out_.count = Accept("v4") ? 4 : (Accept("v2") ? 2 : 1);
    DecodeAddress(address);
    Require(parts_.size() == 1 && values.registers.size() == out_.count);
    std::ranges::copy(values.registers, registers.begin());
  }

  void DecodeAtomic() {
    out_.kind = Kind::kAtomic;
    DecodeAddress(At(1));
    out_.function = FindFunction(parts_);
    Require(out_.function != nullptr);
    out_.results[0] = Single(0);
    out_.sources[0] = Single(2);
  }

  void DecodePacking() {
    const bool packs = At(0).registers.size() == 1;
    const std::vector<Register>& pieces = At(packs ? 1 : 0).registers;
    out_.kind = packs ? Kind::kPack : Kind::kUnpack;
    out_.count = pieces.size();
    out_.bytes = BytesOfType(parts_.back()) / out_.count;
    std::ranges::copy(At(0).registers, out_.results.begin());
    std::ranges::copy(At(1).registers, out_.sources.begin());
  }

  void DecodeComputation() {
    for (const auto& [name, mode] : {std::pair("rn", FE_TONEAREST),
                                     {"rz", FE_TOWARDZERO},
                                     {"rm", FE_DOWNWARD},
                                     {"rp", FE_UPWARD}}) {
      if (Accept(name)) out_.rounding = mode;
    }
    out_.function = FindFunction(parts_);
    Require(out_.function != nullptr);
    out_.results[0] = Single(0);
    TakeSources(1);
    if (parts_[0] == "addc" || parts_[0] == "subc" || parts_[0] == "madc") {
      Require(operands_.size() <= out_.sources.size());
      out_.sources[operands_.size() - 1] = kCarry;
    }
    if (Accept("cc")) out_.results[1] = kCarry;
  }

  std::string_view opcode_;
  const std::vector<Operand>& operands_;
  std::vector<std::string_view> parts_;
  Instruction out_;
};

}  // namespace

size_t BytesOfType(std::string_view type) {
  if (type.find_first_of("bsuf") == 0) {
    for (const size_t bytes : {1, 2, 4, 8}) {
      if (type.substr(1) == std::to_string(8 * bytes)) return bytes;
    }
  }
  throw Fault(fmt::format("the interpreter does not know the type {}", type));
}

Instruction Decode(std::string_view opcode, const std::vector<Operand>& operands) {
  return Decoder(opcode, operands).Run();
}

}  // namespace skiff::ptx
