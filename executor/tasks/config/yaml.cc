#include "executor/tasks/config/yaml.h"

#include <algorithm>
#include <cmath>

#include "executor/data/text.h"

namespace skiff::tasks {
namespace {

constexpr int kMaxExtent = 1 << 20;

[[noreturn]] void Expected(std::string_view key, const YAML::Node& node, std::string_view form) {
  Fail(ErrorKind::kFormat, "{} at line {} is {}, expected {}", key, node.Mark().line + 1,
       node.IsScalar()     ? Format("\"{:.60}\"", node.Scalar())
       : node.IsSequence() ? Format("a list of {}", node.size())
       : node.IsMap()      ? "a mapping"
                           : "empty",
       form);
}

template <typename T>
T OrMissing(std::string_view key, const std::optional<T>& fallback) {
  if (!fallback) Fail(ErrorKind::kFormat, "{} is missing", key);
  return *fallback;
}

// yaml-cpp gives the escapes \_ and \N as single bytes of Latin-1. The file itself is valid UTF-8.
std::string TextOf(std::string_view key, const YAML::Node& node) {
  if (!node.IsScalar()) Expected(key, node, "text");
  std::string text;
  for (std::string_view rest = node.Scalar(); !rest.empty();) {
    const auto lead = static_cast<uint8_t>(rest.front());
    if (lead == 0xA0 || lead == 0x85) text += '\xC2';
    const size_t length = std::clamp<size_t>(std::countl_one(lead), 1, rest.size());
    text += rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return text;
}

double NumberOf(std::string_view key, const YAML::Node& node) {
  std::string text = node.IsScalar() ? node.Scalar() : "";
  std::erase(text, ' ');
  const std::vector<std::string_view> terms = Split(text, '/');
  const auto term = [&](size_t i) { return ParseNumber<double>(terms[i]).value_or(NAN); };
  const double value = terms.size() == 1 ? term(0) : terms.size() == 2 ? term(0) / term(1) : NAN;
  if (!std::isfinite(value)) Expected(key, node, "a number");
  return value;
}

int ExtentOf(std::string_view key, double value) {
  if (value < 1 || value > kMaxExtent || value != std::floor(value)) {
    Fail(ErrorKind::kFormat, "{} has {}, expected a whole number from 1 to {}", key, value,
         kMaxExtent);
  }
  return static_cast<int>(value);
}

}  // namespace

Settings Settings::Parse(const std::string& text) try {
  return Settings(YAML::Load(text));
} catch (const YAML::Exception& error) {
  Fail(ErrorKind::kFormat, "it is not valid YAML at line {}: {}", error.mark.line + 1, error.msg);
}

Settings::Settings(const YAML::Node& node) {
  if (node.IsNull()) return;
  if (!node.IsMap()) Expected("the value", node, "a mapping of names to values");
  std::set<std::string> seen;
  for (const auto& entry : node) {
    const std::string key = TextOf("a key", entry.first);
    if (!seen.insert(key).second)
      Fail(ErrorKind::kFormat, "{} is given again at line {}", key, entry.first.Mark().line + 1);
    keys_.push_back(key);
    if (!entry.second.IsNull()) values_.emplace(key, entry.second);
  }
}

const YAML::Node* Settings::Take(std::string_view key) {
  read_.emplace(key);
  const auto found = values_.find(key);
  return found != values_.end() ? &found->second : nullptr;
}

Settings Settings::Section(std::string_view key) {
  const YAML::Node* node = Take(key);
  if (node != nullptr && !node->IsMap()) Expected(key, *node, "a mapping of names to values");
  return Settings(node != nullptr ? *node : YAML::Node());
}

std::vector<Settings> Settings::Sections(std::string_view key) {
  const YAML::Node* node = Take(key);
  if (node == nullptr) return {};
  if (!node->IsSequence()) Expected(key, *node, "a list");
  std::vector<Settings> sections;
  for (const auto& item : *node) sections.emplace_back(item);
  return sections;
}

std::vector<std::string> Settings::Strings(std::string_view key) {
  const YAML::Node* node = Take(key);
  if (node == nullptr) return {};
  if (!node->IsSequence()) Expected(key, *node, "a list");
  const std::string item_key = Format("an item of {}", key);
  std::vector<std::string> strings;
  for (const auto& item : *node) strings.push_back(TextOf(item_key, item));
  return strings;
}

std::vector<double> Settings::Numbers(std::string_view key) {
  const YAML::Node* node = Take(key);
  if (node == nullptr) return {};
  if (!node->IsSequence()) return {NumberOf(key, *node)};
  std::vector<double> numbers;
  for (const auto& item : *node) numbers.push_back(NumberOf(key, item));
  return numbers;
}

std::string Settings::String(std::string_view key, const std::optional<std::string>& fallback) {
  const YAML::Node* node = Take(key);
  return node != nullptr ? TextOf(key, *node) : OrMissing(key, fallback);
}

bool Settings::Bool(std::string_view key, bool fallback) {
  const YAML::Node* node = Take(key);
  bool value = fallback;
  if (node != nullptr && !YAML::convert<bool>::decode(*node, value))
    Expected(key, *node, "true or false");
  return value;
}

double Settings::Number(std::string_view key, std::optional<double> fallback) {
  const YAML::Node* node = Take(key);
  return node != nullptr ? NumberOf(key, *node) : OrMissing(key, fallback);
}

int Settings::Extent(std::string_view key, std::optional<int> fallback) {
  return ExtentOf(key, Number(key, fallback));
}

std::array<int, 2> Settings::Extents(std::string_view key) {
  const std::vector<double> numbers = Numbers(key);
  if (numbers.empty() || numbers.size() > 2)
    Fail(ErrorKind::kFormat, "{} has {} numbers, expected one or two", key, numbers.size());
  return {ExtentOf(key, numbers.front()), ExtentOf(key, numbers.back())};
}

cv::Size Settings::ImageShape(std::string_view key) {
  const std::vector<double> numbers = Numbers(key);
  if (numbers.size() != 3 || numbers[0] != 3)
    Fail(ErrorKind::kUnsupported, "{} is not [3, height, width]", key);
  return {ExtentOf(key, numbers[2]), ExtentOf(key, numbers[1])};
}

cv::Scalar Settings::Channels(std::string_view key, const cv::Scalar& fallback) {
  const std::vector<double> numbers = Numbers(key);
  if (numbers.empty()) return fallback;
  if (numbers.size() == 1) return cv::Scalar::all(numbers[0]);
  if (numbers.size() != 3)
    Fail(ErrorKind::kUnsupported, "{} has {} numbers, but a picture has 3 channels", key,
         numbers.size());
  return {numbers[0], numbers[1], numbers[2]};
}

void Settings::Ignore(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) read_.emplace(key);
}

void Settings::RequireAllRead() const {
  for (const auto& [key, value] : values_) {
    if (!read_.contains(key)) Unsupported("the setting", key);
  }
}

void Unsupported(std::string_view kind, std::string_view name) {
  Fail(ErrorKind::kUnsupported, "{} {:.100} is not supported", kind, name);
}

}  // namespace skiff::tasks
