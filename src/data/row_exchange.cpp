#include <algorithm>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "data/rows.hpp"

namespace featureflow {
namespace {

/// Calls `change(values, width)` on every array that has an entry for each row.
template <class Change>
void change_arrays(Rows& rows, bool with_fates, const Change& change) {
  Table& table = rows.table;
  for (Vector& column : table.columns) change(column, 1);
  if (table.width > 0) change(table.matrix, table.width);
  if (with_fates) change(rows.fates, 1);
  change(table.origins.places, 1);
  const std::size_t dimensions = rows.points.cols();
  Vector points(rows.points.flat().begin(), rows.points.flat().end());
  rows.points = {};
  if (dimensions > 0) change(points, dimensions);
  rows.points = Matrix(table.rows(), dimensions, std::move(points));
}

/// A rank's run of the rows, when all runs cost the same.
Range run_of(std::size_t total, CheapRows cheap, std::size_t rank, std::size_t ranks) {
  const std::size_t their_cost = cheap.count / cheap.ratio;
  const Range cost = share_of(their_cost + total - cheap.count, rank, ranks);
  const auto row_at = [&](std::size_t spent) {
    return spent < their_cost ? spent * cheap.ratio : spent - their_cost + cheap.count;
  };
  const std::size_t first = rank == 0 ? 0 : row_at(cost.first);
  return {first, row_at(cost.end()) - first};
}

/// Who sends which rows to whom, so that all hold even runs. Rows that stay are not copied.
class Exchange {
 public:
  Exchange(const std::vector<std::size_t>& sizes, CheapRows cheap, const Communicator& comm)
      : comm_(comm) {
    const std::size_t total = std::reduce(sizes.begin(), sizes.end()), me = comm.rank();
    if (std::ranges::max(sizes) > std::numeric_limits<int>::max()) {
      throw std::runtime_error("a rank holds more than 2^31 rows; use more ranks");
    }
    const Range held{std::reduce(sizes.data(), &sizes[me]), sizes[me]};
    const Range wanted = run_of(total, cheap, me, sizes.size());
    for (std::size_t rank = 0, first = 0; rank < sizes.size(); first += sizes[rank++]) {
      const Range theirs = run_of(total, cheap, rank, sizes.size());
      const Range out = overlap(held, theirs), in = overlap({first, sizes[rank]}, wanted);
      const std::size_t start = out.count > 0 ? out.first - held.first : 0;
      needed_ = needed_ || sizes[rank] != theirs.count;
      send_counts_.push_back(rank == me ? 0 : static_cast<int>(out.count));
      send_starts_.push_back(static_cast<int>(start));
      receive_counts_.push_back(rank == me ? 0 : static_cast<int>(in.count));
      receive_starts_.push_back(static_cast<int>(received_));
      if (rank == me) {
        staying_ = {start, out.count};
        before_ = received_;
      } else {
        received_ += in.count;
      }
    }
  }

  bool needed() const { return needed_; }

  template <class T>
  void operator()(std::vector<T>& values, std::size_t width) const {
    std::vector<T> arrived(received_ * width);
    MPI_Datatype row = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(static_cast<int>(width * sizeof(T)), MPI_BYTE, &row);
    MPI_Type_commit(&row);
    MPI_Alltoallv(values.data(), send_counts_.data(), send_starts_.data(), row, arrived.data(),
                  receive_counts_.data(), receive_starts_.data(), row, comm_.handle());
    MPI_Type_free(&row);
    const auto at = [width](std::vector<T>& array, std::size_t index) {
      return array.begin() + static_cast<std::ptrdiff_t>(index * width);
    };
    values.resize(staying_.end() * width);
    values.erase(values.begin(), at(values, staying_.first));
    values.reserve(values.size() + arrived.size());
    values.insert(values.begin(), arrived.begin(), at(arrived, before_));
    values.insert(values.end(), at(arrived, before_), arrived.end());
  }

 private:
  const Communicator& comm_;
  std::vector<int> send_counts_, send_starts_, receive_counts_, receive_starts_;
  Range staying_;
  std::size_t received_ = 0, before_ = 0;  ///< rows in all, and those from lower ranks
  bool needed_ = false;
};

}  // namespace

void Rows::keep(std::span<const std::uint8_t> flags) {
  change_arrays(*this, !fates.empty(),
                [&](auto& values, std::size_t width) { keep_rows(values, flags, width); });
}

void rebalance(Rows& rows, const Communicator& comm, CheapRows cheap) {
  const Exchange exchange(comm.sizes_of(rows.table.rows()), cheap, comm);
  if (exchange.needed()) change_arrays(rows, comm.any(!rows.fates.empty()), exchange);
}

void replicate(Rows& rows, const Communicator& comm) {
  if (comm.size() == 1) return;
  change_arrays(rows, comm.any(!rows.fates.empty()),
                [&]<class T>(std::vector<T>& values, std::size_t /*width*/) {
                  values = comm.join(std::span<const T>(values));
                });
}

}  // namespace featureflow
