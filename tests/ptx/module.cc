#include "tests/ptx/module.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <span>

#include "tests/ptx/decode.h"

namespace skiff::ptx {
namespace {

using Kind = Instruction::Kind;

void SkipBlock(Tokens& in) {
  for (int depth = 1; depth > 0;) {
    const std::string_view token = in.Take();
    depth += (token == "{" ? 1 : 0) - (token == "}" ? 1 : 0);
  }
}

}  // namespace

Module::Module(std::string_view text) {
  for (Tokens in(text); !in.Peek().empty();) {
    if (in.Peek() == ".global" || in.Peek() == ".shared") {
      variables_.push_back(in);
      in.SkipPast(";");
    } else if (const std::string_view word = in.Take(); word == ".entry" || word == ".func") {
      const Tokens signature = in;
      if (in.Accept("(")) in.SkipPast(")");
      const std::string_view name = in.Take();
      while (in.Peek() != "{" && in.Peek() != ";") in.Take();
      if (in.Take() == ";") continue;  // It is only declared here.
      SkipBlock(in);
      functions_.emplace(name, signature);
      if (word == ".entry") kernels_.emplace_back(name);
    }
  }
}

// No function calls itself, so each has fixed registers and a fixed part of the local memory. Its
// parameters and results are there too.
class Module::Loader {
 public:
  explicit Loader(const Module& module) : module_(module) {
    for (const auto& [name, special] : {std::pair("_", kSink),
                                        {"%tid.x", kThreadX},
                                        {"%tid.y", kThreadY},
                                        {"%ntid.x", kBlockWidth},
                                        {"%ntid.y", kBlockHeight},
                                        {"%ctaid.x", kBlock},
                                        {"%nctaid.x", kBlocks}}) {
      scopes_[0].names[name] = special;
    }
    for (Tokens in : module.variables_) Declare(in, Space::kLocal);
  }

  Kernel Run(std::string_view name) {
    const Function& entry = FunctionNamed(name, Space::kParameters);
    for (const Variable& parameter : entry.parameters)
      kernel_.parameters.push_back({parameter.address % kSpaceBytes, parameter.bytes});
    // NOLINTNEXTLINE(modernize-loop-convert): a body adds the functions that it calls
    for (size_t i = 0; i < functions_.size(); ++i) ReadBody(functions_[i]);
    for (const auto& [at, callee] : calls_) kernel_.code[at].target = callee->start;
    return std::move(kernel_);
  }

 private:
  struct Variable {
    uint64_t address;
    size_t bytes;
  };

  struct Scope {
    std::map<std::string_view, Register> names;
    std::vector<std::string_view> series;  // the %r of %r<9>, whose members come as they are used
  };

  struct Function {
    std::string_view name;
    Tokens body;
    Scope scope{};
    std::vector<Variable> parameters{}, results{};
    size_t start = 0;
  };

  Register NewRegister(uint64_t value) {
    kernel_.registers.push_back(value);
    return static_cast<Register>(kernel_.registers.size() - 1);
  }

  Register Constant(uint64_t value) {
    const auto [entry, is_new] = constants_.try_emplace(value);
    return is_new ? entry->second = NewRegister(value) : entry->second;
  }

  Register Lookup(std::string_view name) {
    const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    for (Scope& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.names.find(name); found != scope.names.end())
        return found->second;
      if (std::ranges::count(scope.series, stem) > 0) return scope.names[name] = NewRegister(0);
    }
    throw Fault(fmt::format("the interpreter does not know {}", name));
  }

  // Such as `.local .align 8 .b8 name[40]`. A `.param` goes to the space `of_parameters`.
  Variable Declare(Tokens& in, Space of_parameters) {
    const std::string_view word = in.Take();
    const Space space = word == ".param"    ? of_parameters
                        : word == ".local"  ? Space::kLocal
                        : word == ".shared" ? Space::kShared
                                            : Space::kConstants;
    uint64_t alignment = in.Accept(".align") ? in.TakeNumber() : 1;
    const size_t element = BytesOfType(in.Take().substr(1));
    const std::string_view name = in.Take();
    uint64_t count = 1;
    if (in.Accept("[")) {
      count = in.TakeNumber();
      in.Expect("]");
    }
    alignment = std::clamp<uint64_t>(alignment, element, kSpaceBytes);
    size_t constant_bytes = kernel_.constants.size();
    size_t& used = space == Space::kParameters ? kernel_.parameter_bytes
                   : space == Space::kLocal    ? kernel_.local_bytes
                   : space == Space::kShared   ? kernel_.shared_bytes
                                               : constant_bytes;
    const size_t offset = (used + alignment - 1) / alignment * alignment;
    used = offset + std::min(count, kSpaceBytes) * element;
    if (used >= kSpaceBytes) throw Fault(fmt::format("there is no room for {}", name));
    if (space == Space::kConstants) ReadBytes(in, offset, used);
    scopes_.back().names[name] = Constant(StartOf(space) + offset);
    return {StartOf(space) + offset, used - offset};
  }

  void ReadBytes(Tokens& in, size_t begin, size_t end) {
    kernel_.constants.resize(end);
    if (!in.Accept("=")) return;
    in.Expect("{");
    for (size_t i = begin; i < end && in.AtNumber(); ++i, in.Accept(","))
      kernel_.constants[i] = static_cast<std::byte>(in.TakeNumber());
    in.Expect("}");
  }

  std::vector<Variable> DeclareList(Tokens& in, Space space) {
    std::vector<Variable> variables;
    if (!in.Accept("(")) return variables;
    for (; !in.Accept(")"); in.Accept(",")) variables.push_back(Declare(in, space));
    return variables;
  }

  const Function& FunctionNamed(std::string_view name, Space of_parameters) {
    if (const auto known = std::ranges::find(functions_, name, &Function::name);
        known != functions_.end())
      return *known;
    const auto found = module_.functions_.find(name);
    if (found == module_.functions_.end())
      throw Fault(fmt::format("the PTX does not define {}", name));
    Function function{name, found->second};
    Tokens& in = function.body;
    scopes_.emplace_back();
    function.results = DeclareList(in, Space::kLocal);
    in.Expect(name);
    function.parameters = DeclareList(in, of_parameters);
    if (in.Accept(".maxntid")) kernel_.max_threads = in.TakeNumber();
    in.SkipPast("{");
    function.scope = std::move(scopes_.back());
    scopes_.pop_back();
    return functions_.emplace_back(std::move(function));
  }

  void ReadBody(Function& function) {
    function.start = kernel_.code.size();
    scopes_.push_back(function.scope);
    labels_.clear();
    branches_.clear();
    while (scopes_.size() > 1) ReadStatement(function.body);
    kernel_.code.push_back({.kind = Kind::kReturn});
    for (const auto& [at, label] : branches_) {
      if (!labels_.contains(label)) throw Fault(fmt::format("the PTX has no label {}", label));
      kernel_.code[at].target = labels_[label];
    }
  }

  void ReadStatement(Tokens& in) {
    if (in.Accept("{")) {
      scopes_.emplace_back();
    } else if (in.Accept("}")) {
      scopes_.pop_back();
    } else if (in.Accept(".pragma")) {
      in.SkipPast(";");
    } else if (in.Accept(".reg")) {
      DeclareRegisters(in);
    } else if (in.Peek() == ".local" || in.Peek() == ".shared" || in.Peek() == ".param") {
      Declare(in, Space::kLocal);
      in.Expect(";");
    } else if (in.Peek().starts_with('$')) {
      labels_[in.Take()] = kernel_.code.size();
      in.Expect(":");
    } else {
      ReadInstruction(in);
    }
  }

  void DeclareRegisters(Tokens& in) {
    for (in.Take(); !in.Accept(";"); in.Accept(",")) {
      const std::string_view name = in.Take();
      if (in.Accept("<")) {
        scopes_.back().series.push_back(name);
        in.SkipPast(">");
      } else {
        scopes_.back().names[name] = NewRegister(0);
      }
    }
  }

  void ReadInstruction(Tokens& in) {
    const char* start = std::to_address(in.Peek().begin());
    const bool is_guarded = in.Accept("@");
    const bool runs_if = is_guarded && !in.Accept("!");
    const Register guard = is_guarded ? Lookup(in.Take()) : Register{kZero};
    const size_t first = kernel_.code.size();
    if (in.Accept("bra") || in.Accept("bra.uni")) {
      branches_.emplace_back(first, in.Take());
      kernel_.code.push_back({.kind = Kind::kBranch});
    } else if (in.Accept("call.uni")) {
      ReadCall(in);
    } else {
      const std::string_view opcode = in.Take();
      std::vector<Operand> operands;
      for (; in.Peek() != ";"; in.Accept(",")) operands.push_back(ReadOperand(in));
      kernel_.code.push_back(Decode(opcode, operands));
    }
    for (Instruction& instruction : std::span(kernel_.code).subspan(first)) {
      instruction.guard = guard;
      instruction.runs_if = runs_if;
      instruction.text = {start, std::to_address(in.Peek().begin())};
    }
    in.Expect(";");
  }

  Register ReadValue(Tokens& in) {
    return in.AtNumber() ? Constant(in.TakeNumber()) : Lookup(in.Take());
  }

  // Those up to `end`.
  std::vector<Register> ReadValues(Tokens& in, std::string_view end) {
    std::vector<Register> values = {ReadValue(in)};
    while (in.Accept(",")) values.push_back(ReadValue(in));
    in.Expect(end);
    return values;
  }

  Operand ReadOperand(Tokens& in) {
    if (in.Accept("{")) return {ReadValues(in, "}")};
    const bool is_address = in.Accept("[");
    Operand operand{{ReadValue(in)}};
    if (in.Accept("|")) operand.registers.push_back(ReadValue(in));
    if (is_address && in.Accept("+")) operand.offset = static_cast<int64_t>(in.TakeNumber());
    if (is_address) in.Expect("]");
    return operand;
  }

  // `(results), name, (arguments)`
  void ReadCall(Tokens& in) {
    std::vector<Register> results;
    std::vector<Register> arguments;
    if (in.Accept("(")) results = ReadValues(in, ")");
    in.Accept(",");
    const Function& callee = FunctionNamed(in.Take(), Space::kLocal);
    if (in.Accept(",") && in.Accept("(")) arguments = ReadValues(in, ")");
    if (results.size() != callee.results.size() || arguments.size() != callee.parameters.size())
      throw Fault(fmt::format("a call does not fit the signature of {}", callee.name));
    const auto copy = [&](Register to, Register from, size_t bytes) {
      kernel_.code.push_back(
          {.kind = Kind::kCopyLocal, .sources = {from}, .address = to, .bytes = bytes});
    };
    for (size_t i = 0; i < arguments.size(); ++i)
      copy(Constant(callee.parameters[i].address), arguments[i], callee.parameters[i].bytes);
    calls_.emplace_back(kernel_.code.size(), &callee);
    kernel_.code.push_back({.kind = Kind::kCall});
    for (size_t i = 0; i < results.size(); ++i)
      copy(results[i], Constant(callee.results[i].address), callee.results[i].bytes);
  }

  const Module& module_;
  Kernel kernel_;
  std::vector<Scope> scopes_ = std::vector<Scope>(1);  // the module's first
  std::map<uint64_t, Register> constants_;
  std::deque<Function> functions_;
  std::vector<std::pair<size_t, const Function*>> calls_;
  // Of the function in hand.
  std::map<std::string_view, size_t> labels_;
  std::vector<std::pair<size_t, std::string_view>> branches_;
};

Kernel Module::Load(std::string_view name) const { return Loader(*this).Run(name); }

}  // namespace skiff::ptx
