#include "parallel/communicator.hpp"

#include <algorithm>
#include <cstdint>
#include <new>

#include "featureflow/error.hpp"

namespace featureflow {
namespace {

// MPI counts are ints, and Open MPI allocates a buffer as large as each reduction.
constexpr std::size_t message_limit = std::size_t{1} << 22;

Traffic& ledger() {
  static Traffic counts;
  return counts;
}

template <class Call>
void counted(std::size_t bytes, const Call& call) {
  const double began = MPI_Wtime();
  call();
  ledger().calls += 1;
  ledger().bytes += bytes;
  ledger().seconds += MPI_Wtime() - began;
}

void reduce(MPI_Comm handle, std::span<double> values, MPI_Op op) {
  for (std::size_t first = 0; first < values.size(); first += message_limit) {
    const std::size_t count = std::min(message_limit, values.size() - first);
    counted(count * sizeof(double), [&] {
      MPI_Allreduce(MPI_IN_PLACE, &values[first], static_cast<int>(count), MPI_DOUBLE, op, handle);
    });
  }
}

}  // namespace

const Traffic& traffic() {
  return ledger();
}

Range overlap(Range a, Range b) {
  const std::size_t first = std::max(a.first, b.first);
  return {first, std::max(std::min(a.end(), b.end()), first) - first};
}

Range share_of(std::size_t total, std::size_t part, std::size_t parts) {
  const std::size_t base = total / parts, extra = total % parts;
  return {part * base + std::min(part, extra), base + (part < extra ? 1 : 0)};
}

Communicator::Communicator(MPI_Comm handle) : handle_(handle) {
  int rank = 0, size = 1;
  MPI_Comm_rank(handle, &rank);
  MPI_Comm_size(handle, &size);
  rank_ = static_cast<std::size_t>(rank);
  size_ = static_cast<std::size_t>(size);
}

void Communicator::sum(std::span<double> values) const {
  if (size_ > 1) reduce(handle_, values, MPI_SUM);
}

double Communicator::sum(double value) const {
  sum({&value, 1});
  return value;
}

void Communicator::max(std::span<double> values) const {
  if (size_ > 1) reduce(handle_, values, MPI_MAX);
}

double Communicator::max(double value) const {
  max({&value, 1});
  return value;
}

std::size_t Communicator::total(std::size_t count) const {
  return static_cast<std::size_t>(sum(static_cast<double>(count)));
}

void Communicator::broadcast_bytes(void* data, std::size_t bytes, std::size_t from) const {
  if (size_ == 1) return;
  constexpr std::size_t limit = message_limit * sizeof(double);
  for (std::size_t first = 0; first < bytes; first += limit) {
    const std::size_t count = std::min(limit, bytes - first);
    counted(count, [&] {
      MPI_Bcast(static_cast<char*>(data) + first, static_cast<int>(count), MPI_BYTE,
                static_cast<int>(from), handle_);
    });
  }
}

void Communicator::broadcast(std::string& text, std::size_t from) const {
  std::size_t length = text.size();
  broadcast(std::span(&length, 1), from);
  text.resize(length);
  broadcast(std::span<char>(text), from);
}

std::vector<std::size_t> Communicator::sizes_of(std::size_t count) const {
  static_assert(sizeof(std::size_t) == sizeof(std::uint64_t));
  std::vector<std::size_t> sizes(size_, count);
  if (size_ == 1) return sizes;
  counted(size_ * sizeof(count),
          [&] { MPI_Allgather(&count, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, handle_); });
  return sizes;
}

void Communicator::join_items(const void* mine, void* all, const std::vector<std::size_t>& sizes,
                              std::size_t item_bytes) const {
  if (size_ == 1) {
    std::copy_n(static_cast<const char*>(mine), sizes[0] * item_bytes, static_cast<char*>(all));
    return;
  }
  std::vector<int> counts, starts;
  std::size_t start = 0;
  for (const std::size_t size : sizes) {
    counts.push_back(static_cast<int>(size));
    starts.push_back(static_cast<int>(start));
    start += size;
  }
  if (start > INT32_MAX) throw std::runtime_error("an array is too large to share between ranks");
  MPI_Datatype item = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(static_cast<int>(item_bytes), MPI_BYTE, &item);
  MPI_Type_commit(&item);
  counted(start * item_bytes, [&] {
    MPI_Allgatherv(mine, counts[rank_], item, all, counts.data(), starts.data(), item, handle_);
  });
  MPI_Type_free(&item);
}

void Communicator::agree(const std::function<void()>& work) const {
  constexpr char bad_input = 'i', other = 'o';
  std::string failure;  // the kind, then the message
  try {
    work();
  } catch (const InputError& error) {
    failure = bad_input + std::string(error.what());
  } catch (const std::bad_alloc&) {
    failure = other + std::string("out of memory");
  } catch (const std::exception& error) {
    failure = other + std::string(error.what());
  }
  const auto lowest =
      static_cast<std::size_t>(min(static_cast<double>(failure.empty() ? size_ : rank_)));
  if (lowest == size_) return;
  broadcast(failure, lowest);
  if (failure[0] == bad_input) throw InputError(failure.substr(1));
  throw std::runtime_error(failure.substr(1));
}

}  // namespace featureflow
