#pragma once

#include "python/src/bindings.h"
#include "skiff/builder.h"

namespace skiff::python {

struct ProgramPair {
  Program main_program, startup_program;
  const OpRegistry* ops;
};

// A builder that owns its programs.
struct OwningBuilder : ProgramPair, Builder {
  explicit OwningBuilder(ProgramPair programs)
      : ProgramPair(std::move(programs)), Builder(main_program, startup_program, *ops) {}
};

// A variable that keeps its builder alive.
struct HeldVariable : Variable {
  // NOLINTNEXTLINE(google-explicit-constructor): every variable that goes to Python is held.
  HeldVariable(const Variable& variable) : Variable(variable), keeper(nb::find(owner())) {}

  // Python makes no other kind of builder.
  OwningBuilder& owner() const { return static_cast<OwningBuilder&>(builder()); }

  nb::object keeper;
};

using NameLike = std::variant<std::string, HeldVariable>;

// With a builder, it throws unless each `Variable` is one of that builder's.
std::vector<std::string> NamesOf(const std::vector<NameLike>& variables,
                                 const Builder* builder = nullptr);

// Throws unless `variable` is one of that builder's.
void RequireFrom(const Builder& builder, const Variable& variable);

}  // namespace skiff::python
