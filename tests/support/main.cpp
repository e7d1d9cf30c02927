#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

#include "numerics/blas.hpp"
#include "parallel/communicator.hpp"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  featureflow::default_to_one_blas_thread();
  const int failed = Catch::Session().run(argc, argv) != 0 ? 1 : 0;
  const double anywhere = featureflow::Communicator::world().max(failed);
  MPI_Finalize();
  return anywhere > 0 ? 1 : 0;
}
