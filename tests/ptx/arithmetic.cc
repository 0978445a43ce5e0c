#include "tests/ptx/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "skiff/element.h"

namespace skiff::ptx {
namespace {

template <typename T>
T As(uint64_t bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
}

// A signed result fills its register, which may be wider than its type.
template <typename T>
uint64_t BitsOf(T value) {
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(static_cast<int64_t>(value));
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <typename T>
T FlushDenormal(T x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(T{0}, x) : x;
}

class Table {
 public:
  Table() {
    AddIntegers<int16_t>("s16");
    AddIntegers<int32_t>("s32");
    AddIntegers<int64_t>("s64");
    AddIntegers<uint16_t>("u16");
    AddIntegers<uint32_t>("u32");
    AddIntegers<uint64_t>("u64");
    AddBits<uint16_t>("b16");
    AddBits<uint32_t>("b32");
    AddBits<uint64_t>("b64");
    AddFloats<float>("f32");
    AddFloats<double>("f64");
    AddPredicates();
    AddWideArithmetic();
    AddBitFields();
    AddConversionsFrom<int8_t>("s8");
    AddConversionsFrom<uint8_t>("u8");
    Add<Float16>("cvt.f32.f16", [](Float16 a) -> float { return a; });
    for (const char* space : {"global", "local", "shared"}) {
      for (const std::string name : {"cvta.", "cvta.to."})
        Add<uint64_t>(name + space + ".u64", std::identity());
    }
  }

  Function Find(const std::string& name) const {
    const auto found = functions_.find(name);
    return found == functions_.end() ? nullptr : found->second;
  }

 private:
  // `Formula` has no state, and takes operands of the types `Ts`.
  template <typename... Ts, typename Formula>
  void Add(const std::string& name, Formula /*formula*/) {
    functions_[name] = [](const Inputs& in) {
      return [&]<size_t... kOperand>(std::index_sequence<kOperand...>) {
        return BitsOf(Formula()(As<Ts>(in[kOperand])...));
      }(std::index_sequence_for<Ts...>());
    };
  }

  template <typename T>
  void AddMovesAndEquality(const std::string& type) {
    Add<T>("mov." + type, std::identity());
    Add<T, T, bool>("selp." + type, [](T a, T b, bool first) { return first ? a : b; });
    Add<T, T>("setp.eq." + type, std::equal_to());
    Add<T, T>("setp.ne." + type, [](T a, T b) { return a < b || a > b; });
  }

  template <typename T>
  void AddNumbers(const std::string& type) {
    AddMovesAndEquality<T>(type);
    AddConversionsFrom<T>(type);
    Add<T, T>("setp.lt." + type, std::less());
    Add<T, T>("setp.le." + type, std::less_equal());
    Add<T, T>("setp.gt." + type, std::greater());
    Add<T, T>("setp.ge." + type, std::greater_equal());
  }

  template <typename T>
  void AddIntegers(const std::string& type) {
    using Bits = uint64_t;  // whose low bits wrap around as those of any T do
    AddNumbers<T>(type);
    Add<Bits, Bits>("add." + type, std::plus());
    Add<Bits, Bits>("sub." + type, std::minus());
    Add<Bits, Bits>("mul.lo." + type, std::multiplies());
    Add<Bits, Bits, Bits>("mad.lo." + type, [](Bits a, Bits b, Bits c) { return a * b + c; });
    Add<Bits>("neg." + type, std::negate());
    Add<T>("abs." + type, [](T a) { return std::cmp_less(a, 0) ? -BitsOf(a) : BitsOf(a); });
    Add<T, T>("min." + type, [](T a, T b) { return std::min(a, b); });
    Add<T, T>("max." + type, [](T a, T b) { return std::max(a, b); });
    Add<T, uint32_t>("shr." + type, [](T a, uint32_t n) -> T {
      return n < 8 * sizeof(T) ? a >> n : (std::cmp_less(a, 0) ? -1 : 0);
    });
    // A GPU does not trap on a zero divisor, and the compiler may divide before it knows.
    Add<T, T>("div." + type, [](T a, T b) {
      return b == 0 ? ~Bits{0} : std::cmp_equal(b, -1) ? -BitsOf(a) : BitsOf(a / b);
    });
    Add<T, T>("rem." + type,
              [](T a, T b) { return b == 0 || std::cmp_equal(b, -1) ? 0 : BitsOf(a % b); });
  }

  template <typename T>
  void AddBits(const std::string& type) {
    AddMovesAndEquality<T>(type);
    Add<T, T>("and." + type, std::bit_and());
    Add<T, T>("or." + type, std::bit_or());
    Add<T, T>("xor." + type, std::bit_xor());
    Add<T>("not." + type, std::bit_not());
    Add<T, uint32_t>("shl." + type,
                     [](T a, uint32_t n) { return n < 8 * sizeof(T) ? BitsOf(a) << n : 0; });
    Add<T>("popc." + type, [](T a) { return std::popcount(a); });
    Add<T>("clz." + type, [](T a) { return std::countl_zero(a); });
  }

  // An approximate instruction gives the exact result here, which is within its bounds.
  template <typename T>
  void AddFloats(const std::string& type) {
    AddNumbers<T>(type);
    Add<T, T>("add." + type, std::plus());
    Add<T, T>("sub." + type, std::minus());
    Add<T, T>("mul." + type, std::multiplies());
    Add<T, T>("div." + type, std::divides());
    Add<T, T, T>("fma." + type, [](T a, T b, T c) { return std::fma(a, b, c); });
    Add<T>("neg." + type, std::negate());
    Add<T>("abs." + type, [](T a) { return std::abs(a); });
    Add<T, T>("min." + type, [](T a, T b) { return std::fmin(a, b); });
    Add<T, T>("max." + type, [](T a, T b) { return std::fmax(a, b); });
    Add<T, T>("copysign." + type, [](T sign, T size) { return std::copysign(size, sign); });
    Add<T>("rcp." + type, [](T a) { return 1 / a; });
    Add<T>("sqrt." + type, [](T a) { return std::sqrt(a); });
    Add<T>("ex2.approx." + type, [](T a) { return std::exp2(a); });
    Add<T, T>("div.approx." + type, std::divides());
    Add<T>("ex2.approx.ftz." + type, [](T a) { return FlushDenormal(std::exp2(a)); });
    Add<T>("rcp.approx.ftz." + type, [](T a) { return FlushDenormal(1 / FlushDenormal(a)); });
    Add<T>("rsqrt.approx.ftz." + type, [](T a) { return 1 / std::sqrt(FlushDenormal(a)); });
    Add<T, T>("div.approx.ftz." + type,
              [](T a, T b) { return FlushDenormal(FlushDenormal(a) / FlushDenormal(b)); });

    // These hold if an operand is NaN, too.
    Add<T, T>("setp.neu." + type, std::not_equal_to());
    Add<T, T>("setp.equ." + type, [](T a, T b) { return !std::islessgreater(a, b); });
    Add<T, T>("setp.ltu." + type, [](T a, T b) { return !(a >= b); });
    Add<T, T>("setp.leu." + type, [](T a, T b) { return !(a > b); });
    Add<T, T>("setp.gtu." + type, [](T a, T b) { return !(a <= b); });
    Add<T, T>("setp.geu." + type, [](T a, T b) { return !(a < b); });
    Add<T, T>("setp.nan." + type, [](T a, T b) { return std::isunordered(a, b); });
    Add<T, T>("setp.num." + type, [](T a, T b) { return !std::isunordered(a, b); });

    Add<T>("cvt.sat." + type + "." + type, [](T a) { return a > 0 ? std::min<T>(a, 1) : 0; });
    Add<T>("cvt.f16." + type, [](T a) { return Float16(a); });
    AddRounding<T, [](T a) { return std::nearbyint(a); }>("cvt.rni.", type);
    AddRounding<T, [](T a) { return std::trunc(a); }>("cvt.rzi.", type);
    AddRounding<T, [](T a) { return std::floor(a); }>("cvt.rmi.", type);
    AddRounding<T, [](T a) { return std::ceil(a); }>("cvt.rpi.", type);
  }

  template <typename T, auto kRound>
  void AddRounding(const std::string& name, const std::string& type) {
    Add<T>(name + type + "." + type, kRound);
    Add<T>(name + "s32." + type, [](T a) { return Saturate<int32_t>(kRound(a)); });
    Add<T>(name + "u32." + type, [](T a) { return Saturate<uint32_t>(kRound(a)); });
    Add<T>(name + "s64." + type, [](T a) { return Saturate<int64_t>(kRound(a)); });
  }

  template <typename From>
  void AddConversionsFrom(const std::string& type) {
    const auto add = [&]<typename To>(const std::string& name, To /*zero*/) {
      Add<From>("cvt." + name + "." + type, [](From a) { return static_cast<To>(a); });
    };
    add("f32", float{});
    add("f64", double{});
    if constexpr (std::is_integral_v<From>) {
      add("s16", int16_t{});
      add("s32", int32_t{});
      add("s64", int64_t{});
      add("u16", uint16_t{});
      add("u32", uint32_t{});
      add("u64", uint64_t{});
    }
  }

  void AddPredicates() {
    Add<uint64_t>("mov.pred", [](uint64_t a) { return a != 0; });
    Add<bool>("not.pred", std::logical_not());
    Add<bool, bool>("and.pred", std::logical_and());
    Add<bool, bool>("or.pred", std::logical_or());
    Add<bool, bool>("xor.pred", std::not_equal_to());
  }

  // A sum leaves its carry in bit 32, and the last operand is the sum before it.
  void AddWideArithmetic() {
    using U = uint32_t;
    using Wide = uint64_t;
    Add<U, U>("mul.wide.u32", [](Wide a, Wide b) { return a * b; });
    Add<int32_t, int32_t>("mul.wide.s32", [](int64_t a, int64_t b) { return a * b; });
    Add<U, U>("mul.hi.u32", [](Wide a, Wide b) { return a * b >> 32; });
    Add<U, U, Wide>("mad.wide.u32", [](Wide a, Wide b, Wide c) { return a * b + c; });
    Add<U, U>("add.cc.u32", [](Wide a, Wide b) { return a + b; });
    Add<U, U>("sub.cc.u32", [](Wide a, Wide b) { return a - b; });
    Add<U, U, U>("mad.lo.cc.u32", [](U a, U b, Wide c) {
      const U low = a * b;
      return low + c;
    });
    for (const std::string end : {".u32", ".cc.u32"}) {
      Add<U, U, Wide>("addc" + end,
                      [](Wide a, Wide b, Wide last) { return a + b + (last >> 32 & 1); });
      Add<U, U, Wide>("subc" + end,
                      [](Wide a, Wide b, Wide last) { return a - b - (last >> 32 & 1); });
      Add<U, U, U, Wide>("madc.lo" + end, [](U a, U b, Wide c, Wide last) {
        const U low = a * b;
        return low + c + (last >> 32 & 1);
      });
      Add<U, U, U, Wide>("madc.hi" + end, [](Wide a, Wide b, Wide c, Wide last) {
        return (a * b >> 32) + c + (last >> 32 & 1);
      });
    }
  }

  void AddBitFields() {
    using Wide = uint64_t;
    // Each half of a byte of `picks` names a byte of the other two, or with its top bit, its sign.
    Add<uint32_t, uint32_t, uint32_t>("prmt.b32", [](Wide low, Wide high, Wide picks) {
      Wide result = 0;
      for (unsigned i = 0; i < 4; ++i, picks >>= 4) {
        const Wide byte = (high << 32 | low) >> 8 * (picks & 7) & 0xFF;
        result |= ((picks & 8) == 0 ? byte : (byte >> 7) * 0xFF) << 8 * i;
      }
      return result;
    });
    Add<Wide, Wide, uint8_t, uint8_t>("bfi.b64", [](Wide field, Wide base, int start, int length) {
      if (start >= 64) return base;
      const Wide mask = (length >= 64 ? ~Wide{0} : (Wide{1} << length) - 1) << start;
      return (base & ~mask) | (field << start & mask);
    });
  }

  std::map<std::string, Function> functions_;
};

}  // namespace

Function FindFunction(std::span<const std::string_view> opcode) {
  static const Table kTable;
  std::string name;
  for (const std::string_view part : opcode) name.append(name.empty() ? "" : ".").append(part);
  return kTable.Find(name);
}

}  // namespace skiff::ptx
