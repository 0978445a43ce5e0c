#include "operators/matmul/equation.h"

#include <algorithm>

#include "framework/check.h"

namespace skiff::ops {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kDigits = "876543210";
static_assert(kDigits.size() == kMaxRank);

bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// The labels of a term whose ellipsis, if it has one, stands for `hidden` axes.
std::string Expand(std::string term, size_t hidden) {
  const size_t at = term.find(kEllipsis);
  if (at != std::string::npos) term.erase(at, kEllipsis.size());
  Require(std::ranges::all_of(term, IsLetter), "the equation has \"{}\" where letters belong",
          term);
  return at == std::string::npos ? term : term.insert(at, kDigits.substr(kDigits.size() - hidden));
}

}  // namespace

Equation::Equation(std::string_view text, std::span<const Operand> operands) {
  std::string rest(text);
  std::erase(rest, ' ');
  const size_t arrow = rest.find("->");
  std::string result = arrow == std::string::npos ? "..." : rest.substr(arrow + 2);
  rest = rest.substr(0, arrow) + ',';
  Require(std::ranges::count(rest, ',') == std::ssize(operands),
          "the equation \"{}\" is not for {} operands", text, operands.size());

  std::map<char, int> counts;
  size_t most_hidden = 0;
  for (const Operand& operand : operands) {
    const std::string term = rest.substr(0, rest.find(','));
    rest.erase(0, term.size() + 1);
    const size_t rank = operand.shape.size();
    const size_t hidden = rank - std::min(rank, Expand(term, 0).size());
    const std::string& labels = inputs.emplace_back(Expand(term, hidden));
    Require(labels.size() == rank, "{} has the shape {}, which does not fit \"{}\"", operand,
            operand.shape, term);
    most_hidden = std::max(most_hidden, hidden);
    for (size_t i = 0; i < rank; ++i) {
      const Dim own = operand.shape[i];
      Dim& extent = extents.try_emplace(labels[i], 1).first->second;
      Require((own.MayBe(1) || extent.MayBe(1) || own.MayBe(extent)) &&
                  own.MayBe(operand.shape[labels.find(labels[i])]),
              "{} has the shape {}, whose axis {} does not fit the equation \"{}\"", operand,
              operand.shape, i, text);
      if (!own.Is(1)) extent = extent.Is(1) ? own : extent.Or(own);
      ++counts[labels[i]];
    }
  }

  for (const auto& [label, count] : counts) {
    if (arrow == std::string::npos && count == 1 && IsLetter(label)) result += label;
  }
  output = Expand(result, most_hidden);
  for (const char label : output) {
    Require(extents.contains(label) && std::ranges::count(output, label) == 1,
            "the result of the equation \"{}\" has a new label, or one twice", text);
  }
}

std::string SwapOperands(const std::string& text) {
  const size_t arrow = std::min(text.find("->"), text.size());
  const size_t comma = text.find(',');
  Require(comma < arrow, "the equation \"{}\" is not for 2 operands", text);
  return text.substr(comma + 1, arrow - comma - 1) + ',' + text.substr(0, comma) +
         text.substr(arrow);
}

}  // namespace skiff::ops
