#pragma once

#include "condition/field_view.hpp"

namespace featureflow {

/// The affine map from a model's coefficients to a condition's outputs: a sum over the blocks that
/// it uses, plus a known part. Its methods are like the Decoder's, but act on all the model's
/// coefficients.
class Observation {
 public:
  /// Binds the range `points` of condition `index`, and numbers the rows from the start of that
  /// range. It refers to the condition.
  Observation(const Blocks& blocks, const Conditions& conditions, std::size_t index, Range points,
              std::size_t keep = Decoder::default_keep);

  std::size_t points() const { return places_.rows(); }
  /// How many outputs each point has.
  std::size_t probes() const { return known_.size(); }

  void sweep(ConstView coefficients, View gradient, const Decoder::Visitor& visit) const;
  /// Adds the adjoint of `slopes`, points x particles, of which few are not zero. For one output.
  void add_sparse_adjoint(ConstView slopes, View gradient) const;
  /// Only the rows `bands` need be right, and not in the rows and columns of `skipped` fields.
  void add_gram(ConstView weights, View gram, std::span<const Range> bands,
                const std::vector<bool>& skipped) const;
  /// For a model of one field and nothing else.
  Matrix gram_root(ConstView weights) const;
  /// Whether the outputs are one field's probes and nothing else, as `gram_root` requires.
  bool plain() const { return views_.size() == 1 && views_[0].plain() && sparse_.empty(); }

 private:
  /// A few consecutive coefficients at each row: an offset, a parameter or a mean.
  struct Sparse {
    std::size_t output, width = 1;
    std::vector<std::uint32_t> firsts;  ///< of each row, or one for all
    Matrix weights;                     ///< rows x width; empty for 1

    std::size_t first(std::size_t row) const { return firsts[firsts.size() == 1 ? 0 : row]; }
    double at(std::size_t row, std::size_t k) const {
      return weights.empty() ? 1 : weights(row, k);
    }
  };

  void bind_field(const Blocks& blocks, std::size_t field, const Outputs& outputs, Range points,
                  std::size_t keep);
  void bind_offset(const Blocks::OfOffset& block, const Offset& offset,
                   const Outputs::Summand& summand, Range points);
  void add_known(std::size_t output, std::span<const double> values, const Vector& weights);

  /// `affine` adds what is known; without it this is the linear part alone.
  void pass(ConstView coefficients, View gradient, bool affine,
            const Decoder::Visitor& visit) const;
  void pass_tile(std::size_t tile, ConstView coefficients, View gradient,
                 const Decoder::Visitor& visit) const;
  void add_gram_columns(ConstView weights, std::span<const std::uint32_t> columns, View gram) const;

  ConstView places_;
  BasisPointer basis_;  ///< the first field's, if the condition sees that and no more
  std::vector<Range> tiles_;
  std::vector<FieldView> views_;     ///< the largest first
  std::vector<std::size_t> fields_;  ///< of each view
  std::vector<Sparse> sparse_;
  std::vector<Vector> known_;  ///< for each output; one number if it is constant
};

}  // namespace featureflow
