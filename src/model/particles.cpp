#include "model/particles.hpp"

#include <algorithm>

#include "numerics/blas.hpp"

namespace featureflow {
namespace {

constexpr std::array members{&Particles::position, &Particles::gradient, &Particles::value};
// More groups would be narrower, and so slower in matrix products on the few ranks of a laptop.
constexpr std::size_t least_dealt = 4;

}  // namespace

Particles Particles::columns(Range range) const {
  Particles some;
  for (const auto member : members) some.*member = Matrix(columns_of(this->*member, range));
  return some;
}

void Particles::set_columns(std::size_t first, const Particles& from) {
  for (const auto member : members) {
    copy(from.*member, columns_of(this->*member, {first, from.count()}));
  }
}

void Particles::set_column(std::size_t to, const Particles& from, std::size_t column) {
  for (const auto member : members) {
    Matrix& mine = this->*member;
    for (std::size_t i = 0; i < mine.rows(); ++i) mine(i, to) = (from.*member)(i, column);
  }
}

Record Particles::store() const {
  Record record;
  record.set("position", position);
  record.set("gradient", gradient);
  record.set("value", value);
  return record;
}

Particles Particles::restore(const Record& record) {
  return {record.matrix("position"), record.matrix("gradient"), record.matrix("value")};
}

ParticleGroups::ParticleGroups(const Communicator& comm, bool dealt, std::size_t particles)
    : comm_(comm), dealt_(dealt) {
  const std::size_t widest = dealt ? 32 : 128;
  std::size_t count = std::max((particles + widest - 1) / widest, dealt ? least_dealt : 1);
  if (dealt && comm.size() > least_dealt) {
    count = (count + comm.size() - 1) / comm.size() * comm.size();
  }
  if (dealt) count = std::min(count, particles);
  for (std::size_t g = 0; g < count; ++g) groups_.push_back(share_of(particles, g, count));
}

void ParticleGroups::each(const std::function<void(Range)>& move,
                          std::initializer_list<Matrix*> changed) const {
  if (!dealt_ || comm_.size() == 1) {
    std::ranges::for_each(groups_, move);
    return;
  }
  comm_.agree([&] {
    for (std::size_t g = comm_.rank(); g < groups_.size(); g += comm_.size()) move(groups_[g]);
  });
  for (Matrix* matrix : changed) {
    for (std::size_t g = 0; g < groups_.size(); ++g) {
      if (g % comm_.size() != comm_.rank()) fill(columns_of(*matrix, groups_[g]), 0);
    }
    comm_.sum(matrix->flat());
  }
}

}  // namespace featureflow
