#include "command.h"
#include "flags.h"
#include "framework/check.h"
#include "reports.h"
#include "skiff/op_registry.h"
#include "text.h"

namespace skiff::cli {
namespace {

constexpr std::string_view kPreface = R"(# Operators

`skiff ops --markdown` writes this page from the operators' definitions, and `skiff ops TYPE` prints
one entry. `T` is an operator's element type, which all its slots of type `T` share.
A [gradient operator](gradients.md) has the attributes of its forward operator, and is listed with it.
)";

// Returns the operator's schema without its internal slots.
OpDef SchemaOf(const std::string& type) {
  const OpDef* def = OpsFromFlags().Find(type);
  if (def == nullptr) Fail("there is no operator \"{}\"; `skiff ops` lists them", type);
  OpDef schema = *def;
  const auto is_internal = [](const SlotDef& slot) {
    return slot.internal || slot.use == Use::kNone;
  };
  std::erase_if(schema.inputs, is_internal);
  std::erase_if(schema.outputs, is_internal);
  return schema;
}

std::vector<std::string> RowOf(const char* role, const SlotDef& slot) {
  std::vector<std::string> notes;
  if (slot.optional) notes.emplace_back("optional");
  if (slot.list) notes.emplace_back("a list");
  if (slot.rank != kAnyRank) notes.push_back(fmt::format("rank {}", slot.rank));
  return {role, slot.name, slot.types.empty() ? "T" : ToString(slot.types), Join(notes, "; ")};
}

std::vector<std::string> RowOf(const AttrDef& attr) {
  const bool has_default = !attr.required && attr.fallback != "optional";
  std::vector<std::string> notes = {has_default ? "default " + attr.fallback : attr.fallback};
  if (!attr.range.empty()) notes.push_back(attr.range);
  if (attr.variable_slot) notes.emplace_back("may be a VAR or VARS");
  return {"attribute", attr.name, attr.type, Join(notes, "; ")};
}

// A role, a name, a type and notes for each slot and attribute.
Rows RowsOf(const OpDef& schema) {
  Rows rows;
  for (const SlotDef& slot : schema.inputs) rows.push_back(RowOf("input", slot));
  for (const SlotDef& slot : schema.outputs) rows.push_back(RowOf("output", slot));
  for (const AttrDef& attr : schema.attrs) rows.push_back(RowOf(attr));
  return rows;
}

std::string NamesOf(const std::vector<SlotDef>& slots) {
  std::vector<std::string> names;
  names.reserve(slots.size());
  for (const SlotDef& slot : slots) names.push_back(slot.name);
  return Join(names);
}

std::string FooterOf(const OpDef& schema) {
  std::string footer = fmt::format("T is {}.", ToString(schema.types));
  if (!schema.ignored_attrs.empty()) {
    footer += fmt::format(" Accepted and ignored: {}.", Join(schema.ignored_attrs));
  }
  std::vector<std::string> neutral;
  neutral.reserve(schema.neutral_attrs.size());
  for (const auto& [name, value] : schema.neutral_attrs)
    neutral.push_back(fmt::format("{} = {}", name, AttributeText(value)));
  if (!neutral.empty()) {
    footer += fmt::format(
        " {}: {}.", schema.unfuse ? "Fusions, with their defaults" : "Accepted with no other value",
        Join(neutral));
  }
  if (schema.grad != nullptr) {
    const OpDef grad = SchemaOf(schema.grad->type);
    footer += fmt::format("\n{} takes {}, and gives {}.", grad.type, NamesOf(grad.inputs),
                          NamesOf(grad.outputs));
  }
  return footer;
}

std::string Describe(const OpDef& schema) {
  return fmt::format("{}: {}\n\n{}\n{}\n", schema.type, schema.summary, Table(RowsOf(schema)),
                     FooterOf(schema));
}

std::string List(std::span<const OpDef> schemas) {
  Rows rows;
  for (const OpDef& schema : schemas) {
    const size_t end = schema.summary.find(". ");  // of the first sentence
    rows.push_back(
        {schema.type, schema.summary.substr(0, end == std::string::npos ? end : end + 1)});
  }
  return Table(rows);
}

std::string EscapeMarkdown(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '*' || c == '|' || c == '<') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string ToMarkdown(std::span<const OpDef> schemas) {
  std::vector<std::string> links;
  std::string entries;
  for (const OpDef& schema : schemas) {
    if (schema.forward != nullptr) continue;
    links.push_back(fmt::format("[{0}](#{0})", schema.type));
    entries +=
        fmt::format("\n## {}\n\n{}\n\n| | name | type | notes |\n| --- | --- | --- | --- |\n",
                    schema.type, EscapeMarkdown(schema.summary));
    for (const std::vector<std::string>& row : RowsOf(schema)) {
      entries +=
          fmt::format("| {} | `{}` | {} | {} |\n", row[0], row[1], row[2], EscapeMarkdown(row[3]));
    }
    entries += fmt::format("\n{}\n", FooterOf(schema));
  }
  return fmt::format("{}\n{}\n{}", kPreface, Join(links, ",\n"), entries);
}

std::string Ops(Arguments arguments) {
  if (arguments.size() > 1) Fail("ops takes one TYPE at most, not {}", arguments.size());
  if (FLAGS_json && FLAGS_markdown) Fail("--json and --markdown exclude each other");
  std::vector<OpDef> schemas;
  for (const std::string& type :
       arguments.empty() ? OpsFromFlags().Types() : std::vector{arguments.front()}) {
    schemas.push_back(SchemaOf(type));
  }
  if (FLAGS_json) return ToJson(schemas);
  if (FLAGS_markdown) return ToMarkdown(schemas);
  return arguments.empty() ? List(schemas) : Describe(schemas.front());
}

}  // namespace

Command OpsCommand() {
  return {.name = "ops",
          .usage = "[TYPE]",
          .summary = "Lists the operators, or shows the slots and attributes of one.",
          .example = "skiff ops prroi_pool",
          .flags = {{"markdown"}, {"json"}},
          .execute = Ops};
}

}  // namespace skiff::cli
