#include "skiff/shape.h"

#include <algorithm>

#include "framework/check.h"

namespace skiff {
namespace {

template <typename T>
Dim Product(std::span<const T> extents) {
  // Extents of zero are skipped, so that no partial product of an accepted shape can overflow.
  Dim product = 1;
  bool empty = false;
  for (const Dim extent : extents) {
    empty |= extent.Is(0);
    if (!extent.Is(0)) product = product * extent;
  }
  return empty ? 0 : product;
}

template <typename T>
std::string ListToString(std::span<const T> list) {
  std::vector<std::string> parts;
  for (const T& item : list) parts.push_back(Format("{}", item));
  return "[" + Join(parts) + "]";
}

}  // namespace

int64_t Dim::value() const {
  Require(known(), "a size is needed that is not known yet");
  return value_;
}

Dim operator+(Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  int64_t sum = 0;
  Require(!__builtin_add_overflow(a.value(), b.value(), &sum), "the size {} + {} overflows", a, b);
  return sum;
}

Dim operator-(Dim a, Dim b) { return b.known() ? a + -b.value() : Dim(); }

Dim operator*(Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  int64_t product = 0;
  Require(!__builtin_mul_overflow(a.value(), b.value(), &product), "the size {} × {} overflows", a,
          b);
  return product;
}

Dim operator/(Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  Require(b.value() > 0, "the size {} cannot be divided by {}", a, b);
  return a.value() / b.value() - (a.value() % b.value() < 0 ? 1 : 0);
}

Shape ToShape(std::span<const int64_t> dims) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), [](int64_t d) { return d < 0 ? Dim() : Dim(d); });
  return shape;
}

Dims ToDims(std::span<const Dim> shape) {
  Dims dims(shape.size());
  std::ranges::transform(shape, dims.begin(), [](Dim d) { return d.Or(-1).value(); });
  return dims;
}

Dim Numel(std::span<const Dim> shape) { return Product(shape); }

int64_t Numel(std::span<const int64_t> dims) { return Product(dims).value(); }

bool MayBeEqual(std::span<const Dim> a, std::span<const Dim> b) {
  return std::ranges::equal(a, b, &Dim::MayBe);
}

std::string ToString(Dim dim) { return dim.known() ? std::to_string(dim.value()) : "?"; }

std::string ToString(std::span<const Dim> shape) { return ListToString(shape); }

std::string ToString(std::span<const int64_t> dims) { return ListToString(dims); }

}  // namespace skiff
