#include "expression/graph.hpp"
#include "expression/parser.hpp"

namespace featureflow {
namespace {

using Rules = std::array<std::optional<Parsed>, 3>;

/// `Operation::partials`, parsed once.
const Rules& rules_of(const Operation& operation) {
  static const std::map<const Operation*, Rules> all = [] {
    std::map<const Operation*, Rules> parsed;
    for (const Operation& each : operations()) {
      Rules& rules = parsed[&each];
      for (std::size_t k = 0; k < each.arity; ++k) {
        if (!each.partials[k].empty()) rules[k] = parse_formula(each.partials[k]);
      }
    }
    return parsed;
  }();
  return all.at(&operation);
}

/// The chain rule at one operation, given the derivatives of the nodes before it.
NodeId chain_rule(Graph& graph, NodeId id, const std::vector<NodeId>& slopes) {
  const Graph::Node node = graph.nodes()[id];  // a copy, as the graph grows
  const auto [a, b, c] = node.arguments;
  NodeId sum = graph.constant(0);
  for (std::size_t k = 0; k < node.used().size(); ++k) {
    const NodeId inner = slopes[node.arguments[k]];
    const std::optional<Parsed>& rule = rules_of(*node.operation)[k];
    if (!rule || graph.value(inner) == 0.0) continue;
    const NodeId outer =
        graph.import(rule->graph, rule->root, {{"a", a}, {"b", b}, {"c", c}, {"y", id}});
    sum = graph.apply("+", sum, graph.apply("_chain", outer, inner));
  }
  return sum;
}

}  // namespace

NodeId differentiate(Graph& graph, NodeId root, const std::string& name) {
  const std::vector<bool> needed = needed_by(graph, {&root, 1});
  std::vector<NodeId> slopes(root + 1, graph.constant(0));
  for (NodeId id = 0; id <= root; ++id) {
    if (!needed[id]) continue;
    const Graph::Node& node = graph.nodes()[id];
    if (node.kind == Graph::Node::Kind::operation) {
      slopes[id] = chain_rule(graph, id, slopes);
    } else if (node.kind == Graph::Node::Kind::input && graph.inputs()[node.payload].name == name) {
      slopes[id] = graph.constant(1);
    }
  }
  return slopes[root];
}

}  // namespace featureflow
