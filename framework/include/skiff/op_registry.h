// Declaring operators. docs/adding-an-operator.md walks through one.

#pragma once

#include <algorithm>
#include <any>
#include <concepts>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "skiff/emitter.h"
#include "skiff/op_context.h"
#include "skiff/op_def.h"
#include "skiff/recipe.h"

#pragma GCC visibility push(default)
namespace skiff {

// The values that a numeric attribute, or each element of a list, may take.
struct Range {
  std::string text;
  std::function<bool(double)> holds;
};

Range AtLeast(double least);
Range AtMost(double most);
Range Above(double bound);
Range Between(double least, double most);

// In place of a default, for an attribute that a program must give.
struct Required {
  explicit constexpr Required(int /*unused*/) {}  // so that a default of {} is not taken for this
};
inline constexpr Required kRequired{0};

// The slots of `<op>_grad`, by the names that the forward operator has for them.
struct GradSlots {
  std::vector<std::string> of;        // the inputs S that have an output S@GRAD
  std::vector<std::string> reads{};   // inputs and outputs, besides all `Use::kValues` inputs
  std::vector<std::string> shapes{};  // the same, for their shapes alone
  std::vector<std::string> from{};  // the outputs S that have an input S@GRAD; by default the first
};

class OpRegistry;

namespace internal {

void DeriveLinearBackward(OpDef& grad, std::vector<std::string> factors);

// These are defined for the types of `AttributeAs`.
template <typename T>
[[gnu::visibility("default")]] AttrDef DescribeAttr(std::string name, const T* fallback,
                                                    const Range& range);
// `Member` is such a type, or an optional one. `member` finds it in the attribute struct.
template <typename T, typename Member>
[[gnu::visibility("default")]] void BindAttr(AttrDef& attr, const Range& range,
                                             std::function<Member&(std::any&)> member);

AttrDef DescribeChoice(std::string name, const std::vector<std::string>& choices);
size_t DecodeChoice(const Attribute& value, const std::vector<std::string>& choices);

}  // namespace internal

// Fills in an `OpDef` whose attributes are decoded into the members of an `Attrs`.
template <typename Attrs>
class OpDefiner {
 public:
  OpDefiner(OpRegistry& ops, OpDef& def) : ops_(&ops), def_(&def) {}

  // The element types for which it has kernels. The default is `kAllTypes`. It also takes the
  // narrower types whose `WideType` is among them, and its kernels then get converted copies.
  OpDefiner& Types(DTypeSet types) {
    def_->types = types;
    return *this;
  }

  [[gnu::cold]] OpDefiner& In(std::string name, SlotOptions options = {}) {
    def_->inputs.push_back({options, std::move(name)});
    return *this;
  }

  [[gnu::cold]] OpDefiner& Out(std::string name, SlotOptions options = {}) {
    def_->outputs.push_back({options, std::move(name)});
    return *this;
  }

  // An attribute with a default.
  template <typename T>
  [[gnu::cold]] OpDefiner& Attr(std::string name, T Attrs::* member,
                                std::type_identity_t<T> fallback, const Range& range = {}) {
    AddAttr<T>(internal::DescribeAttr(std::move(name), &fallback, range), member, range);
    Defaults().*member = std::move(fallback);
    return *this;
  }

  // One that must be given.
  template <typename T>
  [[gnu::cold]] OpDefiner& Attr(std::string name, T Attrs::* member, Required /*tag*/,
                                const Range& range = {}) {
    AddAttr<T>(internal::DescribeAttr<T>(std::move(name), nullptr, range), member, range);
    def_->attrs.back().required = true;
    def_->attrs.back().fallback = "required";
    return *this;
  }

  // One that may be left out.
  template <typename T>
  [[gnu::cold]] OpDefiner& Attr(std::string name, std::optional<T> Attrs::* member) {
    AddAttr<T>(internal::DescribeAttr<T>(std::move(name), nullptr, {}), member, {});
    return *this;
  }

  // Lets the last attribute be of type VAR or VARS, naming the variables that hold its value. The
  // rule and the kernels find it decoded as usual.
  OpDefiner& OrVariable() {
    AttrDef& attr = def_->attrs.back();
    attr.variable_slot = def_->inputs.size();
    return In(
        attr.name,
        {.types = kNumbers, .optional = true, .list = true, .use = Use::kValues, .internal = true});
  }

  // A string that names one of `choices`, the first by default.
  template <typename T>
  [[gnu::cold]] OpDefiner& Choice(
      std::string name, T Attrs::* member,
      std::initializer_list<std::pair<const char*, std::type_identity_t<T>>> choices) {
    std::vector<std::string> names;
    std::vector<T> values;
    for (const auto& [text, value] : choices) {
      names.emplace_back(text);
      values.push_back(value);
    }
    Defaults().*member = values.front();
    AttrDef& attr = def_->attrs.emplace_back(internal::DescribeChoice(std::move(name), names));
    attr.decode = [member, names, values](const Attribute& value, std::any& attrs) {
      std::any_cast<Attrs&>(attrs).*member = values[internal::DecodeChoice(value, names)];
    };
    attr.encode = [=](std::any& attrs) {
      std::optional<Attribute> text;
      if constexpr (std::equality_comparable<T>) {
        const auto chosen = std::ranges::find(values, std::any_cast<Attrs&>(attrs).*member);
        text = names.at(static_cast<size_t>(chosen - values.begin()));
      }
      return text;
    };
    return *this;
  }

  // An attribute that Paddle gives this operator, and that has no bearing on its result.
  OpDefiner& Ignore(std::string name) {
    def_->ignored_attrs.push_back(std::move(name));
    return *this;
  }

  // An attribute that the rule and the kernels leave out, which is right as long as it has `value`.
  // With any other, the operator is written out by `Unfuse`, or else refused by the name.
  OpDefiner& Neutral(std::string name, Attribute value) {
    def_->neutral_attrs.push_back({std::move(name), std::move(value)});
    return *this;
  }

  // What the operator computes when one of its `Neutral` attributes has another value, or when a
  // program gives it the slot `input`. The recipe reads those attributes from `Recipe::op`.
  OpDefiner& Unfuse(void (*recipe)(const Attrs&, skiff::Recipe&), std::string input = {}) {
    def_->unfuse = Unwrap(recipe);
    def_->fused_input = std::move(input);
    return *this;
  }

  // The shape rule.
  OpDefiner& Infer(void (*rule)(const Attrs&, InferContext&)) {
    def_->infer = Unwrap(rule);
    return *this;
  }

  // The reference kernel, which handles everything that the rule accepts. It is not called when
  // every output is empty.
  OpDefiner& Kernel(void (*kernel)(const Attrs&, Emitter&)) {
    def_->kernel = Unwrap(kernel);
    return *this;
  }

  // In place of a kernel, for an operator whose outputs' extents depend on its data. The rule
  // leaves those unknown. This runs on the host in every run, after the rule, and gives each
  // output.
  OpDefiner& Compute(void (*function)(const Attrs&, ComputeContext&)) {
    def_->compute = Unwrap(function);
    return *this;
  }

  // A tuned CPU kernel. It returns false, having emitted nothing, to leave a case to the reference.
  // It is not called when an input is empty.
  OpDefiner& Fast(bool (*kernel)(const Attrs&, Emitter&)) {
    def_->SoleMethod(Backend::kCpu).emit = Unwrap(kernel);
    return *this;
  }

  // Rearranges a constant in `slot` once, at compile time, or returns null to leave it. The tuned
  // kernel then finds `Operand::packed` set, and must not decline.
  OpDefiner& Pack(std::string slot,
                  std::optional<LoDTensor> (*pack)(const Attrs&, const LoDTensor&)) {
    def_->weight_slot = slot;
    def_->SoleMethod(Backend::kCpu).packings = {{std::move(slot), "packed", Unwrap(pack)}};
    return *this;
  }

  // For an operator that, depending on its attributes, leaves some of the outputs it names alone.
  OpDefiner& Writes(bool (*writes)(const Attrs&, std::string_view slot)) {
    def_->writes = Unwrap(writes);
    return *this;
  }

  // Rewrites the attributes so that the first input slot and the first output, of rank 4, are NHWC
  // where they were NCHW. It returns false if that cannot be done, and is not asked while the input
  // `unless` is present.
  OpDefiner& ChannelsLast(bool (*rewrite)(Attrs&), std::string unless = {}) {
    def_->channels_last_unless = std::move(unless);
    def_->channels_last = [rewrite](std::any& attrs) {
      return rewrite(std::any_cast<Attrs&>(attrs));
    };
    return *this;
  }

  // Counts multiplications and additions, given the first output.
  OpDefiner& Flops(Dim (*count)(const Attrs&, const InferContext&, const TensorMeta& output)) {
    def_->flops = Unwrap(count);
    return *this;
  }

  // Its result may differ between runs, so it is never computed ahead of one.
  OpDefiner& Random() {
    def_->random = true;
    return *this;
  }

  // For an operator that, depending on its attributes, gives integers. No gradient passes then.
  OpDefiner& ConstantIf(bool (*gives_integers)(const Attrs&)) {
    def_->is_constant = Unwrap(gives_integers);
    return *this;
  }

  // Ends this declaration, and starts that of `<op>_grad`, which has the same attributes, types and
  // `ChannelsLast`. If it reads every required input, or its shape, it has a rule already, and the
  // forward operator's helpers work on its context. Its outputs are all optional.
  //
  // It needs a `Recipe` or a `Kernel`. With a kernel, higher orders need `Linear`, `Backward` or a
  // recipe too.
  OpDefiner Grad(const GradSlots& slots);

  // What it computes, in terms of other operators. The compiler writes that out unless there is a
  // kernel, and differentiation does unless there is a `Backward`.
  OpDefiner& Recipe(void (*recipe)(const Attrs&, skiff::Recipe&)) {
    def_->recipe = Unwrap(recipe);
    return *this;
  }

  // Its gradient in terms of other operators, with no operator of its own. The recipe's inputs are
  // this operator's, and S@GRAD for each output S; one that has no bearing is absent. It gives
  // S@GRAD for each input S, an absent term where that is zero. A slot that it does not mention is
  // refused by name.
  OpDefiner& Backward(void (*recipe)(const Attrs&, skiff::Recipe&)) {
    def_->backward = Unwrap(recipe);
    return *this;
  }

  // Derives the `Backward` of a gradient operator, and so every order, from the forward operator's
  // being linear in all the inputs that have a gradient, taken together. With `factors` it is
  // linear in each of those alone, as a product is, and any other input is an optional addend.
  OpDefiner& Linear(std::vector<std::string> factors = {}) {
    internal::DeriveLinearBackward(*def_, std::move(factors));
    return *this;
  }

  // The rest is for skiff's own operators, and may change in any release.

  // A tuned GPU kernel, with the same contract as `Fast`.
  OpDefiner& Gpu(bool (*kernel)(const Attrs&, Emitter&)) {
    def_->SoleMethod(Backend::kGpu).emit = Unwrap(kernel);
    return *this;
  }

  // In place of `Fast`, `Gpu` and `Pack`: several tuned methods, of which the first that suits the
  // input `weight_slot` is used.
  OpDefiner& Methods(std::string weight_slot, const std::vector<TunedMethod<Attrs>>& methods) {
    def_->weight_slot = std::move(weight_slot);
    for (const TunedMethod<Attrs>& typed : methods) {
      AnyMethod& method = def_->methods.emplace_back(
          AnyMethod{typed.name, typed.backend, Unwrap(typed.suits), Unwrap(typed.emit), {}});
      for (const auto& [slot, format, pack] : typed.packings)
        method.packings.push_back({slot, format, Unwrap(pack)});
    }
    return *this;
  }

  // In place of `Kernel`, for a fused operator: what it computes, in terms of other operators. The
  // compiler keeps the operator whole, and emits the recipe only where no tuned method applies.
  OpDefiner& Fused(void (*recipe)(const Attrs&, skiff::Recipe&)) {
    def_->fused = true;
    return Recipe(recipe);
  }

  // Adopts the attributes of `other`, whose attribute struct is a `Part`, with `prefix` before
  // their names. None of them can be given as a variable.
  template <typename Part>
  OpDefiner& AttrsOf(const OpDef& other, Part Attrs::* part, const std::string& prefix = {}) {
    Defaults().*part = std::any_cast<Part>(other.default_attrs);
    for (AttrDef attr : other.attrs) {
      attr.name.insert(0, prefix);
      attr.variable_slot.reset();
      attr.decode = [part, decode = attr.decode](const Attribute& value, std::any& attrs) {
        std::any inner = std::any_cast<Attrs&>(attrs).*part;
        decode(value, inner);
        std::any_cast<Attrs&>(attrs).*part = std::any_cast<Part>(inner);
      };
      attr.encode = [part, encode = attr.encode](std::any& attrs) {
        std::any inner = std::any_cast<Attrs&>(attrs).*part;
        return encode(inner);
      };
      def_->attrs.push_back(std::move(attr));
    }
    return *this;
  }

  // For the operators of control flow, which the executor carries out itself.
  OpDefiner& Control() {
    def_->control = true;
    return *this;
  }

 private:
  Attrs& Defaults() { return std::any_cast<Attrs&>(def_->default_attrs); }

  template <typename T, typename Member>
  void AddAttr(AttrDef attr, Member Attrs::* member, const Range& range) {
    internal::BindAttr<T, Member>(attr, range, [member](std::any& attrs) -> Member& {
      return std::any_cast<Attrs&>(attrs).*member;
    });
    def_->attrs.push_back(std::move(attr));
  }

  template <typename Result, typename... Args>
  static auto Unwrap(Result (*function)(const Attrs&, Args...)) {
    return [function](const std::any& attrs, Args... args) {
      return function(std::any_cast<const Attrs&>(attrs), args...);
    };
  }

  template <typename Result, typename... Args>
  static std::function<Result(const std::any&, Args...)> Unwrap(
      const std::function<Result(const Attrs&, Args...)>& function) {
    if (!function) return nullptr;
    return [function](const std::any& attrs, Args... args) {
      return function(std::any_cast<const Attrs&>(attrs), args...);
    };
  }

  OpRegistry* ops_;
  OpDef* def_;
};

// The attribute struct of an operator that has none.
struct NoAttrs {};

// Operators by type name. It is an ordinary value: copy `BuiltinOps()` and define more. Any number
// of threads may read a registry that none changes.
class OpRegistry {
 public:
  // Starts a declaration; members of `attrs` that no attribute sets keep their value. Throws if
  // `type` is taken. It is cold so that declarations are compiled for size.
  template <typename Attrs = NoAttrs>
  [[gnu::cold]] OpDefiner<Attrs> Define(std::string type, std::string summary, Attrs attrs = {}) {
    return OpDefiner<Attrs>(*this, Add(std::move(type), std::move(summary), std::move(attrs)));
  }

  // Null if absent. A definition lives as long as any copy of the registry.
  const OpDef* Find(std::string_view type) const;
  // Throws `ErrorKind::kUnsupported` if absent.
  const OpDef& Get(std::string_view type) const;

  // In byte order.
  std::vector<std::string> Types() const;

 private:
  template <typename Attrs>
  friend class OpDefiner;

  OpDef& Add(std::string type, std::string summary, std::any attrs);
  OpDef& AddGrad(OpDef& forward, const GradSlots& slots);

  std::map<std::string, std::shared_ptr<const OpDef>, std::less<>> defs_;
};

template <typename Attrs>
OpDefiner<Attrs> OpDefiner<Attrs>::Grad(const GradSlots& slots) {
  return {*ops_, ops_->AddGrad(*def_, slots)};
}

// All of skiff's own operators.
const OpRegistry& BuiltinOps();

}  // namespace skiff
#pragma GCC visibility pop
