// Holds each row of the table of Paddle 3's operators to the schema of the operator that it names.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "proto/pir/table.h"
#include "skiff/op_registry.h"

namespace skiff::pir {
namespace {

std::vector<std::string> SplitAt(char separator, std::string_view text) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty() && part != "-") parts.push_back(part);
  }
  return parts;
}

bool HasSlot(const std::vector<SlotDef>& slots, const std::string& name) {
  return std::ranges::any_of(
      slots, [&](const SlotDef& slot) { return slot.name == name && !slot.internal; });
}

bool HasAttr(const OpDef& def, const std::string& name) {
  return std::ranges::count(def.attrs, name, &AttrDef::name) > 0 ||
         std::ranges::count(def.neutral_attrs, name, &NeutralAttr::name) > 0 ||
         std::ranges::count(def.ignored_attrs, name) > 0;
}

void ExpectOperands(const Row& row, const OpDef& def) {
  std::set<std::string> filled;
  for (const std::string& operand : SplitAt(' ', row.operands)) {
    std::vector<std::string> slots = SplitAt('/', operand);
    if (const size_t colon = operand.find(':'); colon != std::string::npos) {
      EXPECT_TRUE(HasAttr(def, slots[0].substr(colon + 1))) << operand;
      slots.erase(slots.begin());
    }
    for (const std::string& slot : slots) EXPECT_TRUE(HasSlot(def.inputs, slot)) << slot;
    filled.insert(slots.begin(), slots.end());
  }
  for (const SlotDef& slot : def.inputs)
    EXPECT_TRUE(slot.optional || filled.contains(slot.name)) << "nothing fills " << slot.name;
}

void ExpectAttrs(const Row& row, const OpDef& def) {
  for (const std::string& rule : SplitAt(' ', row.attrs)) {
    if (rule.starts_with('-')) continue;
    const size_t start = rule.find_last_of("?>") + 1;
    EXPECT_TRUE(HasAttr(def, rule.substr(start, rule.find('=') - start))) << rule;
  }
}

TEST(PirTable, EachRowFitsItsOperator) {
  std::set<std::string_view> names;
  for (const Row& row : AllRows()) {
    SCOPED_TRACE(row.name);
    EXPECT_TRUE(names.insert(row.name).second) << "it has two rows";
    const OpDef* def = BuiltinOps().Find(row.type);
    EXPECT_NE(def, nullptr);
    if (def == nullptr) continue;
    ExpectOperands(row, *def);
    for (const std::string& slot : SplitAt(' ', row.results))
      EXPECT_TRUE(HasSlot(def->outputs, slot)) << slot;
    ExpectAttrs(row, *def);
  }
}

}  // namespace
}  // namespace skiff::pir
