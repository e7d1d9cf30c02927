#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace featureflow {

struct Range {
  std::size_t first = 0, count = 0;
  std::size_t end() const { return first + count; }
};

/// What both ranges hold.
Range overlap(Range a, Range b);
/// Divides `total` items into `parts` nearly equal ranges, and returns the one with index `part`.
Range share_of(std::size_t total, std::size_t part, std::size_t parts);

/// Totals of the collective calls that this process has made on Communicators of several ranks.
struct Traffic {
  std::size_t calls = 0, bytes = 0;
  double seconds = 0;
};
const Traffic& traffic();

/// A borrowed MPI communicator. Everything but the accessors and `share` is collective.
class Communicator {
 public:
  explicit Communicator(MPI_Comm handle);
  static Communicator world() { return Communicator(MPI_COMM_WORLD); }
  static Communicator self() { return Communicator(MPI_COMM_SELF); }

  MPI_Comm handle() const { return handle_; }
  std::size_t rank() const { return rank_; }
  std::size_t size() const { return size_; }
  bool root() const { return rank_ == 0; }
  Range share(std::size_t total) const { return share_of(total, rank_, size_); }

  void sum(std::span<double> values) const;
  double sum(double value) const;
  void max(std::span<double> values) const;
  double max(double value) const;
  double min(double value) const { return -max(-value); }
  std::size_t total(std::size_t count) const;
  bool any(bool flag) const { return max(flag ? 1 : 0) > 0; }

  template <class T>
  void broadcast(std::span<T> values, std::size_t from = 0) const {
    broadcast_bytes(values.data(), values.size_bytes(), from);
  }
  void broadcast(std::string& text, std::size_t from = 0) const;

  /// Every rank's values, joined in rank order.
  template <class T>
  std::vector<T> join(std::span<const T> mine) const {
    const std::vector<std::size_t> sizes = sizes_of(mine.size());
    std::size_t all = 0;
    for (const std::size_t size : sizes) all += size;
    std::vector<T> joined(all);
    join_items(mine.data(), joined.data(), sizes, sizeof(T));
    return joined;
  }
  /// Every rank's `count`, in rank order.
  std::vector<std::size_t> sizes_of(std::size_t count) const;

  /// Runs `work`, which must make no collective call. If it throws anywhere, every rank throws the
  /// error of the lowest such rank, so that none is left waiting.
  void agree(const std::function<void()>& work) const;

 private:
  void broadcast_bytes(void* data, std::size_t bytes, std::size_t from) const;
  void join_items(const void* mine, void* all, const std::vector<std::size_t>& sizes,
                  std::size_t item_bytes) const;

  MPI_Comm handle_;
  std::size_t rank_ = 0, size_ = 1;
};

}  // namespace featureflow
