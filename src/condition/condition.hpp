#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "featureflow/likelihood.hpp"

namespace featureflow {

/// value = sum_k weight(row, k) probe_k(f) + noise; conditioned on exactly.
struct GaussianRows {
  std::vector<Probe> probes{Probe{}};
  Matrix weights;  ///< rows x probes; empty means 1
  Vector value;
  Vector noise;  ///< a standard deviation for each row
};

enum class Statistic { max, min, mean };

/// value = statistic of f over a box + noise. The condition's points are the boxes' grid points.
struct ArealRows {
  Statistic statistic = Statistic::mean;
  std::vector<std::size_t> starts{0};  ///< box i has points [starts[i], starts[i + 1])
  Vector value;
  Vector noise;
};

/// An unknown constant added to f for each group of rows, inferred with the field.
struct Offset {
  double sd = 0;
  std::vector<std::string> by;       ///< the columns that name a group
  Matrix keys;                       ///< groups x by, the same on every rank
  std::vector<std::uint32_t> group;  ///< of each point
};

/// One statement about the field, and this rank's rows of it.
struct Condition {
  std::string name;
  Matrix points;  ///< points x axes, wrapped
  std::variant<GaussianRows, ArealRows, std::shared_ptr<const Likelihood>> rows;
  std::vector<Offset> offsets;
  /// Where a row came from, for messages: "gauges.csv, line 12". Optional.
  std::function<std::string(std::size_t row)> origin;

  std::vector<Probe> probes() const {
    if (const auto* gaussian = std::get_if<GaussianRows>(&rows)) return gaussian->probes;
    const auto* likelihood = std::get_if<std::shared_ptr<const Likelihood>>(&rows);
    return likelihood != nullptr ? (*likelihood)->probes() : std::vector<Probe>(1);
  }
};

/// A problem's conditions, in the same order on every rank.
struct Conditions {
  /// Up to this many rows in all, it is faster for every rank to hold them all and to split the
  /// particles instead.
  static constexpr std::size_t replication_limit = 5000;

  std::vector<Condition> items;
  bool replicated = false;  ///< every rank holds every row, not its own share
};

}  // namespace featureflow
