// Replaces parts of a graph that match a pattern. graph/pattern.h has the patterns.

#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "executor/graph/graph.h"

namespace skiff {

// It visits each node in order, as the *root* of a match, and keeps track of who computes and who
// reads each value.
class Rewriter {
 public:
  // A rule matches at the root, and returns whether it has replaced it.
  using Rule = bool (*)(Rewriter&);

  // Tries the rules on each node, until one applies. The nodes that are no longer read stay in the
  // graph with no outputs, for `Prune` to remove.
  static void Apply(Graph& graph, std::initializer_list<Rule> rules);

  const Graph& graph() const { return graph_; }
  const Node& root() const { return *root_; }

  // Calls `rewrite()` for each way that the root's result matches, until it returns true.
  template <typename Pattern, typename Rewrite>
  bool Match(const Pattern& pattern, const Rewrite& rewrite) const {
    return pattern(*this, root_->result(), rewrite);
  }

  // The node that computes a value, if a match may include it: it is the root, or the value has
  // only one reader. Otherwise null, since the value would have to be computed twice.
  const Node* Matchable(ValueId id) const;

  // The same for a rule that is prepared to compute it twice. Null for a feed or a constant.
  const Node* Producer(ValueId id) const { return producers_[id]; }

  ValueId AddConstant(std::string name, LoDTensor tensor);

  // `replacement` takes over the position and the result of a matched node, by default the root.
  // Throws `std::logic_error` if its shape rule contradicts what is known of that result.
  void Replace(const Node& node, Node replacement);
  void Replace(Node replacement) { Replace(root(), std::move(replacement)); }

 private:
  explicit Rewriter(Graph& graph);

  void RequireSameResult(const Node& node) const;
  void Release(ValueId id);

  Graph& graph_;
  std::vector<int> uses_;
  std::vector<Node*> producers_;
  const Node* root_ = nullptr;
};

}  // namespace skiff
