#include "cli/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace featureflow {
namespace {

// Under mpirun a rank's own streams say nothing of where they end, but those of mpirun do.
bool on_terminal() {
  const char* kind = std::getenv("TERM");
  if (kind == nullptr || std::string_view(kind) == "dumb") return false;
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return isatty(STDERR_FILENO) != 0;
  std::array<char, 64> target{};
  const std::string link = fmt::format("/proc/{}/fd/2", getppid());
  if (readlink(link.c_str(), target.data(), target.size() - 1) < 0) return false;
  const std::string_view device(target.data());
  return device.starts_with("/dev/pts/") || device.starts_with("/dev/tty");
}

std::string describe_seconds(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", std::ceil(seconds));
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

// A log that cannot be written must not end the run.
void print(std::FILE* stream, const std::string& text) {
  std::fputs(text.c_str(), stream);
  std::fflush(stream);
}

}  // namespace

Console::Console(bool quiet) : quiet_(quiet), terminal_(on_terminal()) {}

void Console::erase_bar() {
  if (std::exchange(bar_shown_, false)) print(stderr, "\r\033[K");
}

void Console::info(const std::string& line) {
  if (quiet_) return;
  erase_bar();
  print(stdout, line + '\n');
}

void Console::warn(const std::string& line) {
  if (!warned_.insert(line).second) return;
  erase_bar();
  print(stderr, "warning: " + line + '\n');
}

void Console::progress(const std::string& task, std::size_t done, std::size_t total) {
  if (quiet_) return;
  if (done >= total) {
    tasks_.erase(task);
    erase_bar();
    return;
  }
  const Time now = std::chrono::steady_clock::now();
  const auto since = [&](Time then) { return std::chrono::duration<double>(now - then).count(); };
  Task& state = tasks_.try_emplace(task, Task{now, done}).first->second;
  if (done < state.done_at_start) state = {now, done};
  // A log gets fewer lines as the run grows long.
  const double interval = terminal_ ? 0.2 : std::clamp(since(started_) / 4, 5.0, 300.0);
  if (since(printed_) < interval || done == state.done_at_start) return;
  printed_ = now;

  const double share = static_cast<double>(done) / static_cast<double>(total);
  const std::string left = describe_seconds(since(state.began) * static_cast<double>(total - done) /
                                            static_cast<double>(done - state.done_at_start));
  if (!terminal_) {
    print(stderr, fmt::format("{}: {} of {}, about {} left\n", task, done, total, left));
    return;
  }
  constexpr int width = 30;
  const std::string filled(static_cast<std::size_t>(share * width), '#');
  print(stderr, fmt::format("\r{:.24} [{:-<{}}] {:3.0f}%, {} left\033[K", task, filled, width,
                            100 * share, left));
  bar_shown_ = true;
}

}  // namespace featureflow
