#include "cli/process.hpp"

#include <hdf5.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "io/staged_file.hpp"
#include "job/checkpoint.hpp"
#include "numerics/blas.hpp"

namespace featureflow {
namespace {

using namespace std::chrono_literals;

// How long a failed rank waits for the others to fail too.
constexpr auto patience = 3s;

cpu_set_t allowed_cores;
bool narrowed = false;

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { request_stop(); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  sigemptyset(&action.sa_mask);
  sigaddset(&action.sa_mask, SIGUSR1);
  sigprocmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size then gives an error that we can report
}

// As it is loaded, OpenBLAS starts a spinning thread for each core that it sees. Unless the user
// has asked for threads, it is shown one core.
void before_libraries(int /*argc*/, char** /*argv*/, char** environment) {
  catch_signals();
  for (char** setting = environment; *setting != nullptr; ++setting) {
    if (std::string_view(*setting).starts_with("OPENBLAS_NUM_THREADS=")) return;
  }
  const int core = sched_getcpu();
  if (core < 0 || sched_getaffinity(0, sizeof(allowed_cores), &allowed_cores) != 0) return;
  cpu_set_t one{};
  CPU_SET(static_cast<std::size_t>(core), &one);
  narrowed = sched_setaffinity(0, sizeof(one), &one) == 0;
}

[[gnu::section(".preinit_array"), gnu::used]] auto* const early_start = &before_libraries;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Open MPI spends a fifth of a second loading drivers for fabrics. One node that has none will use
// shared memory anyway, and is told so unless the user has settings of their own.
void skip_needless_probing() {
  const std::string_view ranks = environment("OMPI_COMM_WORLD_SIZE");
  const bool alone = ranks.empty() && environment("PMIX_RANK").empty() &&
                     environment("PMI_RANK").empty() && environment("SLURM_STEP_ID").empty();
  if (alone) setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);  // no daemon: nothing is spawned

  const bool one_node =
      alone || (!ranks.empty() && ranks == environment("OMPI_COMM_WORLD_LOCAL_SIZE"));
  const bool fabric = file_exists("/sys/class/infiniband") || file_exists("/sys/class/cxi");
  const bool configured =
      !environment("OMPI_MCA_mtl").empty() ||
      file_exists(std::string(environment("HOME")) + "/.openmpi/mca-params.conf");
  if (one_node && !fabric && !configured) setenv("OMPI_MCA_pml", "ob1", 0);
}

void print(const Outcome& outcome) {
  std::fprintf(stderr, "%s\n", outcome.message.c_str());
}

}  // namespace

Process::Process(int& argc, char**& argv) {
  if (narrowed) sched_setaffinity(0, sizeof(allowed_cores), &allowed_cores);
  default_to_one_blas_thread();
  // Matrices of some megabytes come and go on every step; fresh pages for each would cost every
  // rank as much as its share of a factorisation.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  skip_needless_probing();
  // Every file is closed by its owner. HDF5's own clean-up, at exit or in MPI_Finalize if MPI
  // starts first, would crash on a file that a full disk kept from closing.
  H5dont_atexit();
  H5open();
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &farewell_);
  MPI_Comm_rank(farewell_, &rank_);
  MPI_Comm_size(farewell_, &size_);
}

Process::~Process() {
  MPI_Comm_free(&farewell_);
  MPI_Finalize();
}

int Process::conclude(const Outcome& outcome) const {
  const bool well = outcome.status == Exit::done;
  int speaker = well ? size_ : rank_;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, &speaker, 1, MPI_INT, MPI_MIN, farewell_, &request);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (int finished = 0; !well && finished == 0; std::this_thread::sleep_for(1ms)) {
    MPI_Test(&request, &finished, MPI_STATUS_IGNORE);
    if (finished == 0 && std::chrono::steady_clock::now() > deadline) abort_all(outcome);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (speaker == size_) return 0;
  if (speaker == rank_) print(outcome);
  auto status = static_cast<int>(outcome.status);
  MPI_Bcast(&status, 1, MPI_INT, speaker, farewell_);
  return status;
}

// Several ranks may be here. Each tells the higher ones, and one that hears of a lower one leaves
// the message to it.
void Process::abort_all(const Outcome& outcome) const {
  for (int other = rank_ + 1; other < size_; ++other) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, other, 0, farewell_, &request);
    MPI_Request_free(&request);
  }
  int heard = 0;
  for (int turn = 0; turn < 50; ++turn, std::this_thread::sleep_for(10ms)) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, farewell_, &heard, MPI_STATUS_IGNORE);
  }
  if (heard != 0) std::this_thread::sleep_for(10 * patience);
  print(outcome);
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(outcome.status));
  std::_Exit(static_cast<int>(outcome.status));
}

}  // namespace featureflow
