#include "parallel/memory.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "featureflow/error.hpp"

namespace featureflow {
namespace {

// Slurm and containers set the limit on some ancestor of the process's control group.
double control_group_limit() {
  double least = std::numeric_limits<double>::infinity();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    for (std::string path = line.substr(line.rfind(':') + 1);; path.erase(path.rfind('/'))) {
      std::ifstream file(unified ? "/sys/fs/cgroup" + path + "/memory.max"
                                 : "/sys/fs/cgroup/memory" + path + "/memory.limit_in_bytes");
      if (double limit = 0; file >> limit) least = std::min(least, limit);
      if (path.find('/') == std::string::npos) break;
    }
  }
  return least;
}

}  // namespace

double memory_allowance(const Communicator& comm) {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(comm.handle(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  const auto neighbours = static_cast<double>(Communicator(node).size());
  MPI_Comm_free(&node);
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  return comm.min(std::min(std::min(physical, control_group_limit()) / neighbours,
                           static_cast<double>(address_space.rlim_cur)));
}

void require_memory(const Communicator& comm, double bytes, const std::string& what,
                    const std::string& remedy) {
  const double allowed = memory_allowance(comm), needed = comm.max(bytes);
  if (needed <= allowed) return;
  throw InputError(fmt::format("{} needs {} of memory a rank, but each has {}; {}", what,
                               describe_bytes(needed), describe_bytes(allowed), remedy));
}

std::string describe_bytes(double bytes) {
  if (bytes < 1e9) return fmt::format("{:.0f} MB", bytes / 1e6);
  return bytes < 1e12 ? fmt::format("{:.1f} GB", bytes / 1e9)
                      : fmt::format("{:.3g} TB", bytes / 1e12);
}

}  // namespace featureflow
