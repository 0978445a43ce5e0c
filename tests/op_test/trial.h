// Builds a program from a test case, and runs it in every way that the operator can be run.

#pragma once

#include <set>
#include <string>
#include <vector>

#include "skiff/op_test.h"
#include "skiff/skiff.h"

namespace skiff::op_test {

// The operators that the checks have seen so far.
struct Coverage {
  std::set<std::string> outputs_checked;
  std::set<std::string> gradients_checked;

  static Coverage& Global();

  // Returns one sentence for each check that an operator of `ops` has not had.
  std::vector<std::string> Gaps(const OpRegistry& ops) const;
};

// The test device, and a real GPU if there is one.
std::vector<CUDAPlace> DevicePlaces();

// How a case is put into a program.
struct Arrangement {
  size_t feeds = SIZE_MAX;  // The inputs after the first so many are weights.
  bool after_convolution = false;
  // Extents to declare as unknown, given the input's position and the axis.
  std::function<bool(size_t, size_t)> hidden{};
  bool as_temporaries = false;  // which, unlike feeds, a kernel may overwrite
};

// A case and its derivatives. The results of order 0 are the outputs. Those of each later order are
// the gradients of the results before, weighted by the order's cotangents, for the differentiable
// inputs and then for all earlier cotangents.
struct Subject {
  OpCase test;
  std::vector<std::vector<LoDTensor>> cotangents{};  // by order, from 1

  // The tensors that the next order differentiates with respect to.
  std::vector<LoDTensor*> Variables(const OpRegistry& ops);
};

struct Trial {
  Trial(const Subject& subject, const OpRegistry& ops, const Arrangement& how = {});

  Program program;
  Scope weights;
  Feeds feeds;
  std::vector<std::string> variables;               // the names of `Subject::Variables`
  std::vector<std::string> fetches;                 // the results of the last order
  std::vector<std::optional<TensorMeta>> inferred;  // for each of the fetches
};

struct Expectation {
  std::string name;
  LoDTensor tensor;
  std::optional<Tolerance> tolerance;
};

// Keeps the first failure among several ways of checking one subject.
class Checker {
 public:
  Checker(const Subject& subject, std::vector<Expectation> expected, const OpRegistry& ops)
      : subject_(subject), expected_(std::move(expected)), ops_(ops) {}

  void RunInEveryWay();
  // Runs twice, the second time from the cached plan, and on a device from a recording.
  void Run(const std::string& way, Options options, const Arrangement& how = {},
           std::optional<ProgramFormat> saved_as = {}, Place place = CPUPlace{});
  void RunOnDevices();
  void Infer(const std::string& way, const Arrangement& how);

  ::testing::AssertionResult result() const { return result_; }

 private:
  void Attempt(const std::string& way, const std::function<void()>& check);
  void Report(const std::string& way, const std::string& problem);

  const Subject& subject_;
  std::vector<Expectation> expected_;
  const OpRegistry& ops_;
  ::testing::AssertionResult result_ = ::testing::AssertionSuccess();
};

// Returns a failure whose message starts like "relu of X=float32[2, 3], ".
::testing::AssertionResult FailureOf(const OpCase& test);

}  // namespace skiff::op_test
