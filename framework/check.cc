#include "framework/check.h"

namespace skiff {

std::string Join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string JoinAlternatives(std::span<const std::string> parts) {
  if (parts.size() < 2) return Join(parts);
  return Join(parts.first(parts.size() - 1)) + " or " + parts.back();
}

}  // namespace skiff
