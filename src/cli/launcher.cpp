#include "cli/launcher.hpp"

#include <fmt/core.h>
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace featureflow {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_set(const char* name) {
  return !environment(name).empty();
}

long number(const char* name) {
  return std::strtol(environment(name).c_str(), nullptr, 10);
}

bool started_by_open_mpi() {
  return is_set("OMPI_COMM_WORLD_SIZE");
}

// What is typed in the shell of `srun --pty` inherits the step's variables, but is no task of it.
bool typed_in_slurm_shell() {
  return is_set("SLURM_PTY_PORT") && number("SLURM_TASK_PID") != getpid();
}

// MPICH's and Intel's mpirun, which start their daemons by srun within an allocation.
bool started_by_hydra() {
  return is_set("MPI_LOCALNRANKS");
}

// Whether this is a task of a Slurm job step, with no other launcher in between.
bool started_by_srun() {
  // SLURM_NTASKS is of the allocation, and is set in a batch script too.
  return is_set("SLURM_STEP_NUM_TASKS") && !started_by_open_mpi() && !started_by_hydra() &&
         !typed_in_slurm_shell();
}

// The mpirun of Open MPI 5 passes on only whole lines, and a bar never ends its line.
bool lines_are_held() {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
  return started_by_open_mpi();
#else
  return false;
#endif
}

bool has_controlling_terminal() {
  return std::ifstream("/dev/tty").is_open();
}

}  // namespace

bool started_alone() {
  return !started_by_open_mpi() && !is_set("PMIX_RANK") && !is_set("PMI_RANK") &&
         (!started_by_srun() || number("SLURM_STEP_NUM_TASKS") == 1);
}

// Open MPI 4 would start a daemon for a process that has no launcher, in case it spawns others.
// Within a Slurm step it would abort for want of a PMI, even in an interactive shell.
void let_a_lone_process_start() {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
  if (!started_alone()) return;
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  // All such processes would use one temporary folder, which the first to end removes while another
  // may be starting.
  setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
  unsetenv("SLURM_STEP_ID");
#endif
}

// Open MPI 4 spends 0.2 s in looking for a fabric, which ranks on one machine would not use.
void skip_the_search_for_a_fabric() {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
  const bool one_machine = started_by_open_mpi() &&
                           number("OMPI_COMM_WORLD_LOCAL_SIZE") == number("OMPI_COMM_WORLD_SIZE");
  if (is_set("OMPI_MCA_mtl") || !(one_machine || started_alone())) return;
  setenv("OMPI_MCA_pml", "ob1", 0);
  if (started_alone()) setenv("OMPI_MCA_btl", "self", 0);
#endif
}

std::optional<Launch> find_launch() {
  if (started_by_srun()) {
    return Launch{"srun",
                  "give srun the --mpi that this MPI needs, usually --mpi=pmix (srun --mpi=list "
                  "shows the choices), or use mpirun",
                  number("SLURM_PROCID"), number("SLURM_STEP_NUM_TASKS")};
  }
  const std::string remedy = "use the mpirun of the MPI that featureflow --version names";
  if (started_by_open_mpi()) {
    return Launch{"mpirun", remedy, number("OMPI_COMM_WORLD_RANK"), number("OMPI_COMM_WORLD_SIZE")};
  }
  if (is_set("PMI_SIZE") && !typed_in_slurm_shell()) {
    return Launch{"the launcher", remedy, number("PMI_RANK"), number("PMI_SIZE")};
  }
  return std::nullopt;
}

Audience find_audience() {
  // Under mpirun a rank's own streams say nothing of where they end, but those of mpirun do.
  const pid_t owner = started_by_open_mpi() ? getppid() : getpid();
  std::error_code unknown;
  const std::string stream =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", owner), unknown);
  if (stream.starts_with("/dev/pts/") || stream.starts_with("/dev/tty")) {
    const bool redraws = is_set("TERM") && environment("TERM") != "dumb" && !lines_are_held();
    return redraws ? Audience::terminal : Audience::watcher;
  }
  if (!stream.starts_with("pipe:")) return Audience::log;
  const bool interactive_srun = started_by_srun() && environment("ENVIRONMENT") != "BATCH";
  return interactive_srun || has_controlling_terminal() ? Audience::watcher : Audience::log;
}

}  // namespace featureflow
