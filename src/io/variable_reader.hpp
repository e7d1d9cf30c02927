#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "io/netcdf_file.hpp"
#include "io/time_units.hpp"

namespace featureflow {

/// A block of an array: where it starts and how long it is along each dimension.
struct Box {
  std::vector<std::size_t> start, count;

  std::size_t size() const;
};

/// A variable's values as CF defines them: unpacked, NaN where they are missing or invalid, and
/// times in days since 1970. The file must outlive it.
class VariableReader {
 public:
  /// `time_units` stands in for units that the variable lacks; `label` allows words.
  VariableReader(const NetcdfFile& file, const FileVariable& variable,
                 const std::string& time_units = {}, bool label = false);

  const FileVariable& variable() const { return *variable_; }
  /// Whether its values are codes, between which nothing lies.
  bool categorical() const { return categorical_; }

  /// `Real` is double or float, and `out` has the size of the box.
  template <class Real>
  void read(Box box, std::span<Real> out);
  Vector read_all();

 private:
  void read_packing();
  void read_valid_range();
  void widen_chunk_cache() const;
  /// An attribute that holds stored values.
  Vector stored_values(const char* attribute) const;
  template <class Stored, class Real>
  void read_as(const Box& box, std::span<Real> out);
  Vector read_words(const Box& box) const;

  const NetcdfFile* file_;
  const FileVariable* variable_;
  int type_;  ///< as stored, but unsigned if `_Unsigned` says so
  bool label_, categorical_ = true;
  double scale_ = 1, offset_ = 0;
  double low_ = -HUGE_VAL, high_ = HUGE_VAL;  ///< of stored values
  Vector fills_;
  TimeScale time_;
  std::vector<std::byte> buffer_;
};

}  // namespace featureflow
