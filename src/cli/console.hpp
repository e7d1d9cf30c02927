#pragma once

#include <set>

#include "parallel/reporter.hpp"

namespace featureflow {

/// Lines on standard output; warnings and progress on standard error. For the root only.
class Console : public Reporter {
 public:
  /// A quiet one gives only warnings.
  explicit Console(bool quiet);
  ~Console() override { erase_bar(); }

  void info(const std::string& line) override;
  void warn(const std::string& line) override;
  void progress(const std::string& task, std::size_t done, std::size_t total) override;

 private:
  using Time = std::chrono::steady_clock::time_point;
  struct Task {
    Time began;
    std::size_t done_at_start;  ///< not 0 after a checkpoint
  };

  void erase_bar();

  bool quiet_, terminal_, bar_shown_ = false;
  std::set<std::string> warned_;
  std::map<std::string, Task> tasks_;  ///< one may run within another
  Time started_ = std::chrono::steady_clock::now(), printed_ = started_;
};

}  // namespace featureflow
