#include "executor/run/destinations.h"

#include <algorithm>
#include <functional>
#include <memory>

#include "framework/check.h"

namespace skiff {

bool Overlap(const LoDTensor& a, const LoDTensor& b) {
  if (!a.on_host() || !b.on_host() || a.numel() == 0 || b.numel() == 0) return false;
  const auto starts_before_end = [](std::span<const std::byte> x, std::span<const std::byte> y) {
    return std::less()(x.data(), y.data() + y.size());
  };
  return starts_before_end(a.bytes(), b.bytes()) && starts_before_end(b.bytes(), a.bytes());
}

std::vector<const Destination*> FindDestinations(const Feeds& into,
                                                 std::span<const std::string> outputs,
                                                 const Feeds& feeds) {
  std::vector<const Destination*> found(into.empty() ? 0 : outputs.size());
  for (const Destination& destination : into) {
    const auto& [name, memory] = destination;
    const auto output = std::ranges::find(outputs, name);
    if (output == outputs.end()) {
      Fail(ErrorKind::kNotFound, "there is no output \"{}\"; the outputs are {}", name,
           Join(outputs));
    }
    Require(memory.on_host(), "the memory for the output \"{}\" is not on the host", name);
    for (const Feeds* others : {&feeds, &into}) {
      for (const auto& [other, tensor] : *others) {
        Require(&tensor == &memory || !Overlap(memory, tensor),
                R"(the memory for the output "{}" overlaps that of "{}")", name, other);
      }
    }
    found[static_cast<size_t>(output - outputs.begin())] = &destination;
  }
  return found;
}

LoDTensor TensorIn(const Destination& destination, const TensorMeta& meta) {
  const auto& [name, memory] = destination;
  if (memory.dtype() != meta.dtype) {
    Fail(ErrorKind::kType, "the output \"{}\" is {}, but its memory holds {}", name, meta.dtype,
         memory.dtype());
  }
  Require(Numel(meta.shape).value() <= memory.numel(),
          "the output \"{}\" has the shape {}, but its memory holds only {} elements", name,
          meta.shape, memory.numel());
  return LoDTensor::Borrow(meta.dtype, ToDims(meta.shape), memory.address(),
                           std::make_shared<LoDTensor>(memory))
      .WithLoD(meta.lod);
}

void Deliver(std::span<LoDTensor> results, std::span<const Destination* const> destinations) {
  for (size_t i = 0; i < destinations.size(); ++i) {
    LoDTensor& result = results[i];
    if (destinations[i] == nullptr) {
      // The passes may have merged two outputs into one value.
      const auto holds_it = [&](const Destination* d) {
        return d != nullptr && Overlap(d->second, result);
      };
      if (std::ranges::any_of(destinations, holds_it)) result = result.Clone();
      continue;
    }
    LoDTensor placed = TensorIn(*destinations[i], result.meta());
    if (placed.address() != result.address()) {
      const LoDTensor source = result.ToHost();
      std::ranges::copy(source.bytes(), placed.bytes().begin());
    }
    result = placed;
  }
}

}  // namespace skiff
