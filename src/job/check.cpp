#include <fmt/core.h>

#include "job/commands.hpp"
#include "job/files.hpp"
#include "job/footprint.hpp"
#include "job/summary.hpp"
#include "parallel/memory.hpp"

namespace featureflow {

void check(const CheckOptions& options, const Communicator& comm, Reporter& reporter) {
  const Problem problem = read_problem(options.problem, options.sets, comm);
  const Resident before = resident_memory();
  const Setup setup = load_setup(problem, comm, reporter);
  const std::size_t ranks = options.ranks.value_or(comm.size());
  const Footprint needs = footprint(setup, before, ranks, comm);

  const auto line = [&](const std::string& label, const std::string& text) {
    reporter.info(summary_line(label, text));
  };
  reporter.info(fmt::format("\n{} is valid", options.problem));
  report_inputs(setup, reporter);
  line("basis", describe_basis(setup.settings.basis.kind, needs.features) +
                    (problem.learning.parameters.empty() || problem.basis.features
                         ? ""
                         : " at the start; learning a shorter length scale adds more"));
  line("memory",
       fmt::format("{} a rank on {} (program {}, data {}, work {})", describe_bytes(needs.memory()),
                   counted(ranks, "rank"), describe_bytes(needs.program),
                   describe_bytes(needs.rows), describe_bytes(needs.work)));
  line("result", "at least " + describe_bytes(needs.result));
  // The run may be meant for a larger machine than this one.
  if (const double allowed = memory_allowance(comm); needs.memory() > allowed) {
    reporter.warn(
        fmt::format("a rank here has only {} of memory; to need less, lower "
                    "basis.features or sampler.draws",
                    describe_bytes(allowed)));
  }
}

}  // namespace featureflow
