#include "cli/signals.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "cli/launcher.hpp"
#include "featureflow/error.hpp"
#include "featureflow/program.hpp"

namespace featureflow {
namespace {

// Seconds that a run may take to reach a pause after SIGTERM. Slurm sends SIGKILL after 30 by
// default, and a plain `kill` or `timeout` never does.
constexpr unsigned default_grace = 25;

// Set before the handlers are.
unsigned grace = default_grace;
// A signal may come while the program exits, when a std::string would have been destroyed.
std::array<char, 128> notice{};

// `timeout` and launchers send the signal more than once.
std::atomic<bool> terminating{false};

void handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
  sigaddset(&action.sa_mask, signal);
  sigprocmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
}

void end_now(int signal) {
  discard_unfinished_files();
  handle(signal, SIG_DFL);
  raise(signal);
  _exit(128 + signal);  // a container's first process survives that signal
}

void end_unless_saving(int /*alarm*/) {
  if (current_stake() != Stake::saving) end_now(SIGTERM);
}

void stop_or_end(int signal) {
  if (current_stake() == Stake::nothing || grace == 0) end_now(signal);
  if (terminating.exchange(true)) return;
  const int interrupted_errno = errno;
  request_stop();
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, notice.data(), std::strlen(notice.data()));
  handle(SIGALRM, end_unless_saving);
  alarm(grace);
  errno = interrupted_errno;
}

unsigned chosen_grace() {
  const char* given = std::getenv("FEATUREFLOW_GRACE");
  if (given == nullptr || *given == '\0') return default_grace;
  const char* end = given + std::strlen(given);
  unsigned seconds = 0;
  const auto [stop, fault] = std::from_chars(given, end, seconds);
  if (fault == std::errc() && stop == end) return seconds;
  throw InputError(
      fmt::format("FEATUREFLOW_GRACE is '{}', and must be a whole number of seconds", given));
}

// As nohup ignores SIGHUP, and a shell SIGINT for what it starts in the background.
bool ignored(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

// The libraries take a while to start, and SIGUSR1 would end the program meanwhile.
void before_libraries(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  handle(SIGUSR1, [](int /*signal*/) { request_stop(); });
  handle(SIGXFSZ, SIG_IGN);  // a limit on file size then gives an error that we can report
}

[[gnu::section(".preinit_array"), gnu::used]] auto* const early_start = &before_libraries;

}  // namespace

void catch_ending_signals(bool speaks) {
  grace = chosen_grace();
  if (speaks) {
    fmt::format_to_n(notice.data(), notice.size() - 1,
                     "{}SIGTERM: the run will save its work and stop, if it can within {} s\n",
                     find_audience() == Audience::terminal ? "\r\033[K" : "", grace);
  }
  if (!ignored(SIGTERM)) handle(SIGTERM, stop_or_end);
  for (const int signal : {SIGINT, SIGHUP}) {
    if (!ignored(signal)) handle(signal, end_now);
  }
}

}  // namespace featureflow
