// Reading settings from YAML. Tags, such as Python's, are ignored: nothing is ever constructed.

#pragma once

#include <yaml-cpp/yaml.h>

#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "executor/tasks/opencv.h"

namespace skiff::tasks {

// A mapping that remembers which keys were read, so that a setting cannot be skipped unnoticed. A
// null value counts as absent. Each reader throws if the value has another form, or if the key is
// absent and has no default.
class Settings {
 public:
  static Settings Parse(const std::string& text);

  // A null node is an empty mapping.
  explicit Settings(const YAML::Node& node);

  bool Has(std::string_view key) const { return values_.contains(key); }
  // All of them, those with a null value too.
  const std::vector<std::string>& keys() const { return keys_; }

  // Empty if the key is absent.
  Settings Section(std::string_view key);
  std::vector<Settings> Sections(std::string_view key);
  std::vector<std::string> Strings(std::string_view key);
  // A single number is a list of one.
  std::vector<double> Numbers(std::string_view key);

  std::string String(std::string_view key, const std::optional<std::string>& fallback = {});
  bool Bool(std::string_view key, bool fallback);
  // It also reads a quotient such as "1./255.", which the toolkits evaluate as Python.
  double Number(std::string_view key, std::optional<double> fallback = {});
  // A whole number from 1 to 2²⁰.
  int Extent(std::string_view key, std::optional<int> fallback = {});
  // Two extents in the file's order, or one for both.
  std::array<int, 2> Extents(std::string_view key);
  // [3, height, width].
  cv::Size ImageShape(std::string_view key);
  // One number for all channels, or three.
  cv::Scalar Channels(std::string_view key, const cv::Scalar& fallback);

  // For settings that cannot change a result.
  void Ignore(std::initializer_list<std::string_view> keys);
  // Throws `ErrorKind::kUnsupported` with the name of the first key that was not read.
  void RequireAllRead() const;

 private:
  // Null if it is absent.
  const YAML::Node* Take(std::string_view key);

  std::vector<std::string> keys_;
  std::map<std::string, YAML::Node, std::less<>> values_;
  std::set<std::string, std::less<>> read_;
};

// Throws `ErrorKind::kUnsupported`, as in "the step Flip is not supported".
[[noreturn]] void Unsupported(std::string_view kind, std::string_view name);

}  // namespace skiff::tasks
