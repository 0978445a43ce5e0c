#include "tests/op_test/damage.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <random>
#include <ranges>

#include "framework/check.h"
#include "skiff/op_registry.h"
#include "skiff/skiff.h"

namespace skiff::op_test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Damager {
 public:
  Damager(const Specimen& specimen, const OpRegistry& ops, uint64_t seed)
      : program_(specimen.program.desc()),
        feeds_(specimen.feeds),
        fetches_(specimen.fetches),
        ops_(ops),
        random_(seed) {}

  // Returns null if this seed chose only operators that cannot be damaged.
  std::optional<Specimen> Run() && {
    bool changed = false;
    for (int64_t changes = Pick({1, 1, 1, 2, 2, 3}); changes > 0; --changes) {
      BlockDesc& block = OneOf(program_.blocks);
      if (block.ops.empty()) continue;
      OpDesc& op = OneOf(block.ops);
      if (op.IsFeedOrFetch()) continue;
      changed = true;
      const OpDef& def = ops_.Get(op.type);
      switch (Below(8)) {
        case 0: Rewire(op, def); break;
        case 1: ResizeEverywhere(); break;
        case 2:
        case 3:
        case 4: ChangeAttribute(op, def); break;
        default: ChangeFeed(); break;
      }
    }
    if (!changed) return std::nullopt;
    Declare();
    return Specimen{Program(std::move(program_)), std::move(feeds_), std::move(fetches_)};
  }

 private:
  int64_t Below(size_t count) { return static_cast<int64_t>(random_() % count); }

  template <typename T>
  T Pick(std::initializer_list<T> values) {
    return values.begin()[Below(values.size())];
  }

  template <typename Range>
  std::ranges::range_reference_t<Range> OneOf(Range& range) {
    return *std::next(range.begin(), Below(range.size()));
  }

  int64_t OddInteger() {
    if (Below(2) == 0) return Below(12) - 4;
    return Pick<int64_t>({0, -1, 33, 1000, 65'536, -65'536, 3'000'000, INT32_MAX, INT32_MIN,
                          int64_t{1} << 32, int64_t{1} << 62, INT64_MAX, INT64_MIN});
  }

  double OddNumber() {
    return Pick<double>({0, -1, 0.5, -7.3, 1e-30, 300, 1e5, 3e9, -3e9, 1e19, 3e38, -3e38, kInfinity,
                         -kInfinity, std::nan("")});
  }

  LoDTensor Filled(DType dtype, const Dims& dims) {
    return RandomTensor(dtype, dims, static_cast<uint32_t>(random_()), 0, 3);
  }

  // Returns a tensor of shape `dims`, filled by repeating the elements of `tensor`.
  LoDTensor Resized(const LoDTensor& tensor, const Dims& dims) {
    if (tensor.numel() == 0 || Numel(dims) > 1 << 14)
      return Filled(tensor.dtype(), Numel(dims) > 1 << 14 ? Dims{1} : dims);
    LoDTensor result(tensor.dtype(), dims);
    for (size_t i = 0; i < result.bytes().size(); ++i)
      result.bytes()[i] = tensor.bytes()[i % tensor.bytes().size()];
    return tensor.lod().empty() ? result : WithOddLoD(result);
  }

  LoDTensor WithOddLoD(const LoDTensor& tensor) {
    if (tensor.rank() == 0) return tensor;
    std::vector<LoD::Level> levels;
    for (int64_t items = tensor.dims()[0], level = Pick({0, 1, 1, 1, 2, 3}); level > 0; --level) {
      LoD::Level lengths;
      for (int64_t cuts = Below(4); cuts > 0; --cuts)
        items -= lengths.emplace_back(Below(items + 1));
      if (items > 0) lengths.push_back(items);
      items = std::ssize(lengths);
      levels.insert(levels.begin(), lengths);
    }
    return tensor.WithLoD(LoD::FromLengths(levels));
  }

  LoDTensor WithOddElements(const LoDTensor& tensor) {
    LoDTensor result = tensor.Clone();
    const int64_t step = Pick({1, 1, 2, 3, 7});
    const double number = OddNumber();
    const int64_t integer = OddInteger();
    const bool reverses = Below(5) == 0;  // which turns boxes inside out
    Visit(kTensorTypes, result.dtype(), [&]<typename T>() {
      const std::span<T> values = result.data<T>();
      if (reverses) std::ranges::reverse(values);
      for (int64_t i = Below(step); !reverses && i < std::ssize(values); i += step)
        values[i] = std::is_integral_v<T> ? static_cast<T>(integer) : Saturate<T>(number);
    });
    return result;
  }

  LoDTensor Damaged(const LoDTensor& tensor) {
    Dims dims = tensor.dims();
    const auto axis = dims.begin() + Below(std::max<size_t>(dims.size(), 1));
    switch (Below(dims.empty() ? 6 : 11)) {
      case 0: return WithOddLoD(tensor);
      case 1:
        return tensor.Cast(Pick({DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kInt32,
                                 DType::kInt64, DType::kUint8, DType::kBool}));
      case 2: dims.insert(axis, Pick({1, 1, 1, 7}), Pick({1, 1, 2})); break;
      case 3:
      case 4:
      case 5: return WithOddElements(tensor);
      case 6: dims.erase(axis, Below(2) == 0 ? axis + 1 : dims.end()); break;
      case 7:
        std::ranges::fill(dims, 1);
        *axis = Pick<int64_t>({1000, INT32_MAX, int64_t{1} << 40});
        OneOf(dims) = 0;
        break;
      default: *axis = Pick<int64_t>({0, 0, 1, 2, *axis + 1, std::abs(*axis - 1)}); break;
    }
    const bool overflows = std::ranges::count_if(dims, [](int64_t n) { return n > 1 << 20; }) > 1;
    return overflows ? tensor : Resized(tensor, dims);
  }

  void ChangeFeed() {
    if (feeds_.empty()) return;
    LoDTensor& tensor = OneOf(feeds_).second;
    tensor = Damaged(tensor);
  }

  // Changes one extent in all inputs that have it, so that they still agree and pass the shape
  // rule.
  void ResizeEverywhere() {
    if (feeds_.empty()) return;
    Dims some = OneOf(feeds_).second.dims();
    if (some.empty()) return;
    const int64_t old = OneOf(some);
    const int64_t extent = Pick({0, 0, 0, 1, 2});
    for (auto& [name, tensor] : feeds_) {
      Dims dims = tensor.dims();
      std::ranges::replace(dims, old, extent);
      if (dims != tensor.dims() && old != 0) tensor = Resized(tensor, dims);
    }
  }

  template <typename T>
  T Odd() {
    if constexpr (std::is_floating_point_v<T>) return static_cast<T>(OddNumber());
    return static_cast<T>(OddInteger());
  }

  template <typename T>
  std::vector<T> OddList(const Attribute* old) {
    std::vector<T> list(Pick({0, 1, 2, 2, 2, 3, 4, 4}), 1);
    try {
      if (old != nullptr && Below(4) > 0) list = AttributeAs<std::vector<T>>(*old);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it named variables
    }
    if (!list.empty()) OneOf(list) = Odd<T>();
    if (Below(4) == 0) std::ranges::fill(list, Odd<T>());
    return list;
  }

  // If the attribute has a fixed set of choices, they are the quoted parts of its range.
  std::string OddText(const AttrDef& attr) {
    std::vector<std::string> texts = {"", "-1", "1e99", "nan", "ii->i", "...a,a...->", "bool"};
    if (attr.range.find('"') != std::string::npos) texts.clear();
    for (size_t open = attr.range.find('"'); open != std::string::npos;) {
      const size_t close = attr.range.find('"', open + 1);
      texts.push_back(attr.range.substr(open + 1, close - open - 1));
      open = attr.range.find('"', close + 1);
    }
    return OneOf(texts);
  }

  void ChangeAttribute(OpDesc& op, const OpDef& def) {
    if (def.attrs.empty()) {
      ChangeFeed();
      return;
    }
    const AttrDef& attr = OneOf(def.attrs);
    const Attribute* old = op.FindAttr(attr.name);
    Attribute value = Below(2) == 0;
    if (attr.type == "int") value = OddInteger();
    if (attr.type == "float") value = Odd<float>();
    if (attr.type == "string") value = OddText(attr);
    if (attr.type == "ints") value = OddList<int64_t>(old);
    if (attr.type == "floats") value = OddList<float>(old);
    // A gradient operator mostly keeps the attributes of its forward operator.
    const bool everywhere = Below(3) > 0;
    for (OpDesc& other : program_.blocks[0].ops) {
      if (everywhere && (other.type == op.type + "_grad" || op.type == other.type + "_grad"))
        other.SetAttr(attr.name, value);
    }
    op.SetAttr(attr.name, value);
  }

  std::string NewFeed(const SlotDef& slot) {
    Dims dims(static_cast<size_t>(slot.rank != kAnyRank ? slot.rank : Pick({0, 1, 1, 1, 2})));
    for (int64_t& extent : dims) extent = Pick({1, 1, 2, 3, 4});
    const bool integers = slot.types.contains(DType::kInt32) || slot.types.contains(DType::kInt64);
    const DType integer = slot.types.contains(DType::kInt32) ? DType::kInt32 : DType::kInt64;
    LoDTensor tensor = Filled(integers ? integer : DType::kFloat32, dims);
    if (!integers && !feeds_.empty() && Below(3) > 0) tensor = OneOf(feeds_).second;
    const std::string name = "extra." + std::to_string(feeds_.size());
    feeds_[name] = Below(3) == 0 ? tensor : Damaged(tensor);
    return name;
  }

  static std::vector<std::string>& SlotOf(std::vector<SlotDesc>& slots, const std::string& name) {
    const auto found = std::ranges::find(slots, name, &SlotDesc::name);
    return found != slots.end() ? found->vars : slots.emplace_back(SlotDesc{name, {}}).vars;
  }

  void Rewire(OpDesc& op, const OpDef& def) {
    if (!def.outputs.empty() && (def.inputs.empty() || Below(4) == 0)) {
      std::vector<std::string>& vars = SlotOf(op.outputs, OneOf(def.outputs).name);
      if (!vars.empty() && Below(2) == 0) {
        std::erase(fetches_, vars.back());
        vars.pop_back();
      } else {
        vars.push_back(fetches_.emplace_back("result." + std::to_string(fetches_.size())));
      }
    } else if (!def.inputs.empty()) {
      const SlotDef& slot = OneOf(def.inputs);
      std::vector<std::string>& vars = SlotOf(op.inputs, slot.name);
      const int64_t way = Below(6);
      if (way > 0 && !vars.empty()) vars.pop_back();
      if (way != 1) vars.push_back(NewFeed(slot));
    }
  }

  // Some feeds become weights, which the passes fold and pack.
  void Declare() {
    std::vector<VarDesc>& vars = program_.blocks[0].vars;
    std::erase_if(vars, [&](const VarDesc& var) { return feeds_.contains(var.name); });
    for (const auto& [name, tensor] : feeds_) {
      vars.push_back({.name = name,
                      .dtype = tensor.dtype(),
                      .dims = tensor.dims(),
                      .lod_level = tensor.lod().levels(),
                      .persistable = Below(3) == 0});
    }
  }

  ProgramDesc program_;
  Feeds feeds_;
  std::vector<std::string> fetches_;
  const OpRegistry& ops_;
  std::mt19937_64 random_;
};

std::string Setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value != nullptr ? value : fallback;
}

std::string Describe(const Specimen& specimen) {
  std::string text;
  for (const auto& [name, tensor] : specimen.feeds) {
    text += Format("# {}: {} {}", name, tensor.meta(), tensor.lod());
    const LoDTensor wide = tensor.Cast(DType::kFloat64);
    for (const double value : wide.data<double>() | std::views::take(8))
      text += Format(" {}", value);
    text += '\n';
  }
  return text + SerializeProgram(specimen.program, ProgramFormat::kText);
}

enum class Outcome : uint8_t {
  kRefused,
  kEmpty,    // Every result is empty, so the kernels may all have been skipped.
  kComputed  // A kernel ran.
};

Outcome RunOrRefuse(const Specimen& specimen, Options options) {
  options.threads = 1;
  options.check_memory = true;
  options.memory_limit = 1 << 20;
  options.loop_limit = 100;
  Scope weights;
  Feeds feeds = specimen.feeds;
  for (const VarDesc& var : specimen.program.Weights()) {
    if (auto entry = feeds.extract(var.name)) weights.Set(var.name, entry.mapped());
  }
  try {
    const std::vector<LoDTensor> results =
        Executor(CPUPlace{}, weights, options).Run(specimen.program, feeds, specimen.fetches);
    const auto is_empty = [](const LoDTensor& result) { return result.numel() == 0; };
    return std::ranges::all_of(results, is_empty) ? Outcome::kEmpty : Outcome::kComputed;
  } catch (const Error&) {
    return Outcome::kRefused;
  }
}

// Damage cannot be expected to reach a kernel if the undamaged specimen needs none, or is invalid.
bool ShouldReachKernels(const Specimen& specimen, const OpRegistry& ops) {
  const Outcome intact = RunOrRefuse(specimen, {.ops = &ops});
  return intact == Outcome::kComputed || (intact == Outcome::kRefused && !specimen.may_be_invalid);
}

}  // namespace

::testing::AssertionResult SurvivesDamage(const Specimen& specimen, int rounds,
                                          const OpRegistry& ops) {
  const std::string bytes = SerializeProgram(specimen.program);
  const uint64_t seed = std::hash<std::string>()(bytes + Setting("SKIFF_DAMAGE_SEED", ""));
  const std::filesystem::path folder = Setting("SKIFF_DAMAGE_DIR", "");
  if (!folder.empty())
    std::ofstream(folder / Format("{:x}.pdmodel", seed), std::ios::binary) << bytes;

  rounds *= std::stoi(Setting("SKIFF_DAMAGE_ROUNDS", "1"));
  const int wanted = rounds / 2;
  const int max_rounds = rounds * 50;
  int reached = 0;
  for (int round = 1; round <= rounds || reached < wanted; ++round) {
    if (round == rounds + 1 && !ShouldReachKernels(specimen, ops)) break;
    if (round > max_rounds) {
      return ::testing::AssertionFailure()
             << "only " << reached << " of " << max_rounds
             << " damaged cases reached a kernel, expected at least " << wanted;
    }
    const std::optional<Specimen> damaged =
        Damager(specimen, ops, seed + static_cast<uint64_t>(round)).Run();
    if (!damaged) continue;
    if (!folder.empty()) std::ofstream(folder / Format("{}.pbtxt", getpid())) << Describe(*damaged);
    try {
      Options options = round % 2 == 0 ? Options::Reference() : Options{};
      options.ops = &ops;
      if (RunOrRefuse(*damaged, options) == Outcome::kComputed) ++reached;
    } catch (const std::exception& error) {
      return ::testing::AssertionFailure()
             << "a damaged case threw " << error.what() << ", which is no skiff::Error:\n"
             << Describe(*damaged);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace skiff::op_test
