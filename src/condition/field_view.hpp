#pragma once

#include "basis/decoder.hpp"
#include "condition/blocks.hpp"

namespace featureflow {

/// One field's contribution to a condition's outputs: its probes, decoded tile by tile, and the
/// weights that mix them into the outputs. Rows count from the first of the observation's.
class FieldView {
 public:
  /// A probe's part in an output.
  struct Mix {
    std::size_t probe, output;
    Vector weights;  ///< of each row; empty for 1

    double at(std::size_t row) const { return weights.empty() ? 1 : weights[row]; }
  };

  /// `points` are on the field's own axes. `keep` is the Decoder's, for all the tiles together.
  FieldView(const Blocks::OfField& block, ConstView points, const std::vector<Probe>& probes,
            std::vector<Mix> mixes, std::size_t outputs, std::span<const Range> tiles,
            std::size_t keep);

  Range block() const { return block_; }
  /// Whether output k is probe k and nothing else.
  bool plain() const { return plain_; }
  const Decoder& decoder(std::size_t tile) const { return decoders_[tile]; }

  /// As Decoder::sweep over one tile, but in outputs and on all of a model's coefficients. With no
  /// `coefficients` the values are not set.
  void sweep(std::size_t tile, ConstView coefficients, View gradient,
             const Decoder::Visitor& visit) const;
  /// Adds this field's diagonal block, at least in the rows `bands`. `weights` are rows x (outputs
  /// outputs).
  void add_gram(ConstView weights, View gram, std::span<const Range> bands) const;

 private:
  Range block_;
  std::size_t probes_, outputs_;
  std::vector<Mix> mixes_;
  bool plain_;
  std::vector<Range> tiles_;
  std::vector<Decoder> decoders_;
};

}  // namespace featureflow
