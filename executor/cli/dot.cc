#include "dot.h"

#include <fmt/core.h>

#include <map>

#include "skiff/op_registry.h"
#include "text.h"

namespace skiff::cli {
namespace {

// For the inside of a quoted label, where Graphviz reads backslashes and HTML entities.
std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char c : Printable(text)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
    if (c == '&') escaped += "amp;";
  }
  return escaped;
}

// Nodes are numbered, so names appear in labels alone. Each write of a variable gets a node of its
// own, which keeps an operator that works in place from drawing a cycle.
class Drawing {
 public:
  Drawing(const Program& program, const OpRegistry* ops) : ops_(ops) {
    for (const BlockDesc& block : program.desc().blocks) {
      for (const VarDesc& var : block.vars) declared_.emplace(var.name, &var);
    }
  }

  void AddBlock(const BlockDesc& block, size_t index) {
    if (index > 0) text_ += fmt::format("subgraph cluster_{0} {{\n  label=\"block {0}\";\n", index);
    for (const OpDesc& op : block.ops) {
      if (!op.IsFeedOrFetch()) AddOp(op);
    }
    if (index > 0) text_ += "}\n";
  }

  const std::string& text() const { return text_; }

 private:
  void AddOp(const OpDesc& op) {
    std::string label = Escape(op.type);
    if (const Attribute* fused = op.FindAttr("fuse_activation")) {
      const auto* activation = std::get_if<std::string>(fused);
      if (activation != nullptr && !activation->empty()) label += "\\n+ " + Escape(*activation);
    }
    for (const char* name : {"@method", "@precision", "@weight_format"}) {
      const auto* choice = std::get_if<std::string>(op.FindAttr(name));
      if (choice != nullptr && !choice->empty()) label += "\\n" + Escape(*choice);
    }
    const int node = AddNode(label, ops_ == nullptr || ops_->Find(op.type) != nullptr
                                        ? "shape=box, style=filled, fillcolor=lightblue"
                                        : "shape=box, style=filled, fillcolor=tomato");
    for (const SlotDesc& slot : op.inputs) {
      for (const std::string& name : slot.vars) {
        AddEdge(latest_.contains(name) ? latest_[name] : AddVariable(name), node, slot);
      }
    }
    for (const SlotDesc& slot : op.outputs) {
      for (const std::string& name : slot.vars) AddEdge(node, AddVariable(name), slot);
    }
  }

  int AddVariable(const std::string& name) {
    const VarDesc* var = declared_[name];
    std::string label = Escape(name);
    if (var != nullptr && !var->dims.empty()) {
      label += "\\n" + ToString(TensorMeta{var->dtype, ToShape(var->dims)});
    }
    const bool is_weight = var != nullptr && var->persistable;
    return latest_[name] = AddNode(label, is_weight ? "shape=note, color=gray" : "shape=ellipse");
  }

  int AddNode(std::string_view label, std::string_view style) {
    text_ += fmt::format("  n{} [label=\"{}\", {}];\n", nodes_, label, style);
    return nodes_++;
  }

  void AddEdge(int from, int to, const SlotDesc& slot) {
    text_ += fmt::format("  n{} -> n{} [label=\"{}\"];\n", from, to, Escape(slot.name));
  }

  const OpRegistry* ops_;
  std::map<std::string_view, const VarDesc*> declared_;
  std::map<std::string_view, int> latest_;
  int nodes_ = 0;
  std::string text_;
};

}  // namespace

std::string ToDot(const Program& program, const OpRegistry* ops) {
  Drawing drawing(program, ops);
  const std::vector<BlockDesc>& blocks = program.desc().blocks;
  for (size_t i = 0; i < blocks.size(); ++i) drawing.AddBlock(blocks[i], i);
  return "digraph program {\n" + drawing.text() + "}\n";
}

}  // namespace skiff::cli
