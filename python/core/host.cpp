#include "host.hpp"

#include <mpi.h>
#include <omp.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>

#include "cli/launcher.hpp"
#include "featureflow/program.hpp"

// Declared here, as OpenBLAS's header is not everywhere the first cblas.h.
extern "C" int openblas_get_num_threads();
extern "C" void openblas_set_num_threads(int threads);

namespace featureflow::python {
namespace {

pid_t mpi_starter = 0;

std::map<std::string, std::string> environment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::size_t sign = text.find('=');
    variables[text.substr(0, sign)] = text.substr(sign + 1);
  }
  return variables;
}

// What MPI leaves in the environment would make a later `mpirun`, started from here, fail.
void start_mpi() {
  const auto before = environment();
  let_a_lone_process_start();
  skip_the_search_for_a_fabric();
  int provided = 0;  // any thread may call, and the package lets in one at a time
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  mpi_starter = getpid();
  for (const auto& [name, value] : environment()) {
    if (!before.contains(name)) unsetenv(name.c_str());
  }
  for (const auto& [name, value] : before) setenv(name.c_str(), value.c_str(), 1);
}

bool mpi_is(int (*state)(int*)) {
  int flag = 0;
  state(&flag);
  return flag != 0;
}

}  // namespace

Guest::Guest() : blas_threads_(openblas_get_num_threads()), openmp_threads_(omp_get_max_threads()) {
  if (mpi_is(MPI_Finalized)) throw std::runtime_error("MPI has been finalized in this process");
  prepare_libraries();
  keep_freed_memory();
  if (!mpi_is(MPI_Initialized)) start_mpi();
}

Guest::~Guest() {
  openblas_set_num_threads(blas_threads_);
  omp_set_num_threads(openmp_threads_);
}

void finish_mpi() {
  if (mpi_starter == getpid() && !mpi_is(MPI_Finalized)) MPI_Finalize();
}

}  // namespace featureflow::python
