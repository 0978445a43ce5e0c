// Writing an operator, usually a gradient, in terms of others.
//
// A recipe sees names and attributes, never ranks, extents or types. So it holds for every input,
// and can be written out before any is known. It runs only while a program is compiled, so the
// functions that it calls are cold, which has it compiled for size.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/program.h"

#pragma GCC visibility push(default)
namespace skiff {

class OpRegistry;
class Recipe;

// A variable in a recipe. One that is absent converts to false, and counts as zero in arithmetic.
class Term {
 public:
  Term() = default;

  explicit operator bool() const { return recipe_ != nullptr; }
  const std::string& name() const { return name_; }
  // Throws if the term is absent.
  Recipe& recipe() const;

  // Applies an operator whose input is X.
  [[gnu::cold]] Term Then(const std::string& type, std::vector<AttrDesc> attrs = {}) const;

 private:
  friend class Recipe;

  Term(Recipe& recipe, std::string name) : recipe_(&recipe), name_(std::move(name)) {}

  Recipe* recipe_ = nullptr;
  std::string name_;
};

// Applies an operator such as elementwise_add to two terms that are present.
Term Combine(const std::string& type, const Term& x, const Term& y, int axis = -1);

// These broadcast as NumPy does.
Term operator+(const Term& x, const Term& y);
Term operator-(const Term& x, const Term& y);
Term operator*(const Term& x, const Term& y);
Term operator/(const Term& x, const Term& y);
Term operator-(const Term& x);
Term operator*(const Term& x, float factor);
// These two need a term that is present.
Term operator+(const Term& x, float shift);
Term operator-(float minuend, const Term& x);

// A tensor like `x`, full of `value`.
Term FullLike(const Term& x, float value);

class Recipe {
 public:
  struct Argument {
    std::string slot;  // repeated for each term of a list
    Term term;         // left out if absent
  };

  // Starts a recipe for `op`. `new_name` gives the names of the variables that it computes.
  Recipe(const OpRegistry& ops, const OpDesc& op, std::function<std::string()> new_name,
         int64_t paddle_version = 0)
      : registry_(ops), op_(op), new_name_(std::move(new_name)), paddle_version_(paddle_version) {}
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;

  [[gnu::cold]] Term In(std::string_view slot);
  std::vector<Term> InList(std::string_view slot);

  // Applies an operator, and returns its `output`, which by default is the first.
  [[gnu::cold]] Term Apply(const std::string& type, const std::vector<Argument>& inputs,
                           std::vector<AttrDesc> attrs = {}, std::string_view output = {});
  // The same with the attributes of the current operator, and in each slot that `changed` does not
  // mention, its input of that name.
  Term Reapply(const std::string& type, std::vector<Argument> changed,
               std::string_view output = {});

  // Gives the next variable of an output slot. What nobody wants is never computed.
  void Output(const std::string& slot, const Term& term);

  const OpDesc& op() const { return op_; }
  // That of the program.
  int64_t paddle_version() const { return paddle_version_; }

  // These two are for the compiler, which writes the recipe out.
  const std::vector<OpDesc>& steps() const { return steps_; }
  // Null if `Output` was not called for that variable.
  const Term* Result(std::string_view slot, size_t position) const;

 private:
  const OpRegistry& registry_;
  const OpDesc& op_;
  std::function<std::string()> new_name_;
  int64_t paddle_version_;
  std::vector<OpDesc> steps_;
  std::map<std::string, std::vector<Term>, std::less<>> results_;
};

}  // namespace skiff
#pragma GCC visibility pop
