#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/ptx/kernel.h"
#include "tests/ptx/tokens.h"

namespace skiff::ptx {

// The PTX that nvcc makes of one source. Its calls throw a `Fault` for what they cannot read.
class Module {
 public:
  // Only finds where things are. The text must outlive the module.
  explicit Module(std::string_view text);

  // Their mangled names.
  const std::vector<std::string>& kernels() const { return kernels_; }

  Kernel Load(std::string_view name) const;

 private:
  class Loader;

  std::vector<std::string> kernels_;
  std::map<std::string_view, Tokens> functions_;  // kernels too, each from its signature on
  std::vector<Tokens> variables_;
};

}  // namespace skiff::ptx
