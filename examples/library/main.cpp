// A program with a likelihood of its own, and no problem file. Waiting times t are exponential
// with rate exp(f(x)), so log L = f - t exp(f); the true f is sin(x). Each rank holds its own rows.
#include <cmath>
#include <cstdio>
#include <featureflow/featureflow.hpp>
#include <random>

namespace ff = featureflow;

struct Waiting : ff::PointLikelihood {
  ff::Vector times;
  ff::Traits traits() const override { return {.unimodal = true}; }
  Terms at(std::size_t row, double f) const override {
    const double expected = times[row] * std::exp(f);
    return {f - expected, 1 - expected, expected};
  }
};

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  std::mt19937 random(rank);
  auto waiting = std::make_shared<Waiting>();
  ff::Matrix points(500, 1);
  for (double& x : points.flat()) {
    x = std::uniform_real_distribution(0.0, 10.0)(random);
    waiting->times.push_back(std::exponential_distribution(std::exp(std::sin(x)))(random));
  }

  ff::Process process(ff::Domain({ff::Axis::uniform("x", 0, 10, 101)}),
                      {.kernel = ff::Kernel::rbf, .lengthscales = {{3.0}}, .variance = 1},
                      {.kind = ff::BasisKind::sine});
  process.condition("waiting", points, waiting);
  const ff::Posterior posterior =
      process.sample(MPI_COMM_WORLD, {.draws = 200}, {.parameters = {"lengthscale"}});

  const ff::Matrix at(1, 1, 5.0);
  const double mean = posterior.mean(at)[0], sd = posterior.sd(at)[0];
  if (rank == 0) std::printf("f(5) = %.3f +- %.3f; the truth is %.3f\n", mean, sd, std::sin(5.0));
  MPI_Finalize();
  return posterior.converged() && std::abs(mean - std::sin(5.0)) < 4 * sd ? 0 : 1;
}
