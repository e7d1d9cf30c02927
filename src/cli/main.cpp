#include <new>

#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "featureflow/error.hpp"

namespace featureflow {
namespace {

Outcome attempt(int argc, char** argv) {
  const std::string error_prefix = "error: ";
  try {
    const Invocation invocation = parse_arguments(argc, argv);
    const Communicator comm = Communicator::world();
    Console console(invocation.quiet);
    Reporter silent;
    return invocation.command(comm, comm.root() ? console : silent);
  } catch (const InputError& error) {
    return {Exit::bad_input, error_prefix + error.what()};
  } catch (const Interrupted& stop) {
    return {Exit::checkpointed, stop.what()};
  } catch (const std::bad_alloc&) {
    return {Exit::failed, error_prefix + "out of memory"};
  } catch (const std::exception& error) {
    return {Exit::failed, error_prefix + error.what()};
  }
}

}  // namespace
}  // namespace featureflow

int main(int argc, char** argv) {
  const featureflow::Process process(argc, argv);
  return process.conclude(featureflow::attempt(argc, argv));
}
