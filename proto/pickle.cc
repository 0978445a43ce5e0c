// A pickle is a program for a stack machine. This one has only the opcodes that build literals.

#include "proto/pickle.h"

#include <cstdint>
#include <map>
#include <utility>

#include "framework/check.h"

namespace skiff {
namespace {

// The names are those of Python's pickletools.
enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kMemoize = 0x94,
  kFrame = 0x95,
};

// An unpickled object. The contents of lists, tuples and floats are not kept.
struct Pickled {
  enum class Kind : uint8_t { kOther, kInteger, kText, kDict };

  Kind kind = Kind::kOther;
  uint64_t number = 0;  // a bool or an integer, or which dictionary it is
  std::string_view text{};
};

class Unpickler {
 public:
  using Kind = Pickled::Kind;
  // The items of all dictionaries, by dictionary and key. Objects do not own each other, so no
  // nesting or cycle leads to recursion.
  using Items = std::map<std::pair<uint64_t, std::string_view>, Pickled>;

  explicit Unpickler(std::string_view bytes) : rest_(bytes) {}

  Pickled Run() {
    if (!rest_.starts_with('\x80'))
      Fail(ErrorKind::kFormat, "it is not a pickle of protocol 2 to 5");
    while (true) {
      const auto opcode = static_cast<Opcode>(Number(1));
      if (opcode == Opcode::kStop) return Top();
      Step(opcode);
    }
  }

  const Items& items() const { return items_; }

 private:
  [[noreturn]] static void FailDamaged() {
    Fail(ErrorKind::kFormat, "the pickle is cut short or damaged");
  }

  std::string_view Take(uint64_t count) {
    if (count > rest_.size()) FailDamaged();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  // Little-endian.
  uint64_t Number(size_t size) {
    uint64_t number = 0;
    for (int shift = 0; const unsigned char byte : Take(size)) {
      number |= uint64_t{byte} << shift;
      shift += 8;
    }
    return number;
  }

  void PushText(size_t length_size) {
    stack_.push_back({Kind::kText, 0, Take(Number(length_size))});
  }

  // Pushes an object whose `size` bytes do not matter.
  void PushOther(uint64_t size) {
    Take(size);
    stack_.emplace_back();
  }

  const Pickled& Top() const {
    if (stack_.empty()) FailDamaged();
    return stack_.back();
  }

  // How many objects lie above the last mark, which is removed.
  size_t PopMark() {
    if (marks_.empty() || marks_.back() > stack_.size()) FailDamaged();
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void Drop(size_t count) {
    if (count > stack_.size()) FailDamaged();
    stack_.resize(stack_.size() - count);
  }

  void MakeTuple(size_t count) {
    Drop(count);
    stack_.emplace_back();
  }

  // Moves the top `count` objects, keys and values in turn, into the dictionary below them.
  void SetItems(size_t count) {
    if (count >= stack_.size() || count % 2 != 0) FailDamaged();
    const size_t first = stack_.size() - count;
    const Pickled dict = stack_[first - 1];
    if (dict.kind != Kind::kDict) FailDamaged();
    for (size_t i = first; i < stack_.size(); i += 2) {
      if (stack_[i].kind == Kind::kText) items_[{dict.number, stack_[i].text}] = stack_[i + 1];
    }
    Drop(count);
  }

  void Remember(uint64_t index) { memo_[index] = Top(); }

  void Recall(uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) FailDamaged();
    stack_.push_back(found->second);
  }

  static void CheckProtocol(uint64_t protocol) {
    if (protocol < 2 || protocol > 5)
      Fail(ErrorKind::kFormat, "the pickle has protocol {}, expected 2 to 5", protocol);
  }

  void Step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kProto: return CheckProtocol(Number(1));
      case kFrame: Take(8); return;
      case kMark: return marks_.push_back(stack_.size());
      case kNone:
      case kEmptyList:
      case kEmptyTuple: return PushOther(0);
      case kBinFloat: return PushOther(8);
      case kLong1: return PushOther(Number(1));
      case kNewTrue: return stack_.push_back({Kind::kInteger, 1});
      case kNewFalse: return stack_.push_back({Kind::kInteger, 0});
      case kBinInt1: return stack_.push_back({Kind::kInteger, Number(1)});
      case kBinInt2: return stack_.push_back({Kind::kInteger, Number(2)});
      case kBinInt: return stack_.push_back({Kind::kInteger, Number(4)});
      case kShortBinBytes:
      case kShortBinString:
      case kShortBinUnicode: return PushText(1);
      case kBinBytes:
      case kBinString:
      case kBinUnicode: return PushText(4);
      case kBinUnicode8: return PushText(8);
      case kEmptyDict: return stack_.push_back({Kind::kDict, dicts_++});
      case kSetItem: return SetItems(2);
      case kSetItems: return SetItems(PopMark());
      case kAppend: return Drop(1);
      case kAppends: return Drop(PopMark());
      case kTuple: return MakeTuple(PopMark());
      case kTuple1: return MakeTuple(1);
      case kTuple2: return MakeTuple(2);
      case kTuple3: return MakeTuple(3);
      case kBinPut: return Remember(Number(1));
      case kLongBinPut: return Remember(Number(4));
      case kMemoize: return Remember(memo_.size());
      case kBinGet: return Recall(Number(1));
      case kLongBinGet: return Recall(Number(4));
      default:
        Fail(ErrorKind::kFormat,
             "the pickle has the opcode {:#04x}, which is not plain data, and skiff executes "
             "nothing",
             static_cast<int>(opcode));
    }
  }

  std::string_view rest_;
  std::vector<Pickled> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Pickled> memo_;
  Items items_;
  uint64_t dicts_ = 0;
};

}  // namespace

std::vector<std::string> ParseFrozenWeights(std::string_view pickle) {
  using Kind = Pickled::Kind;
  Unpickler unpickler(pickle);
  const Pickled root = unpickler.Run();
  if (root.kind != Kind::kDict) Fail(ErrorKind::kFormat, "the pickle holds no dictionary");
  const Unpickler::Items& items = unpickler.items();

  std::vector<std::string> frozen;
  for (const auto& [key, marks] : items) {
    if (key.first != root.number) continue;
    if (marks.kind != Kind::kDict)
      Fail(ErrorKind::kFormat, "the entry for \"{}\" is not a dictionary", key.second);
    const auto is = [&items, dict = marks.number](std::string_view mark, bool value) {
      const auto found = items.find({dict, mark});
      return found != items.end() && found->second.kind == Kind::kInteger &&
             (found->second.number != 0) == value;
    };
    if (is("stop_gradient", true) || is("trainable", false)) frozen.emplace_back(key.second);
  }
  return frozen;
}

}  // namespace skiff
