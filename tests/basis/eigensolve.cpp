#include <cstdlib>

#include "basis/laplacian/canonical.hpp"
#include "basis/masks.hpp"
#include "parallel/petsc.hpp"

using namespace featureflow;
using namespace featureflow::masks;

namespace {

void expect_spectrum(const Eigenbasis& found, Vector exact, std::size_t count, double tolerance) {
  std::ranges::sort(exact);
  REQUIRE(found.eigenvalues.size() >= count);
  double worst = 0;
  for (std::size_t m = 0; m < count; ++m) {
    worst = std::max(worst, std::abs(found.eigenvalues[m] - exact[m]) / (exact[m] + 1e-300));
  }
  CHECK(worst < tolerance);
}

// The squared zeros of the Bessel functions, or of their derivatives, below 12.
Vector disc_spectrum(Boundary boundary) {
  Vector spectrum(boundary == neumann ? 1 : 0, 0.0);
  for (int n = 0; n < 12; ++n) {
    const auto f = [&](double x) {
      const double j = std::cyl_bessel_j(n, x);
      return boundary == dirichlet ? j : n * j / x - std::cyl_bessel_j(n + 1, x);
    };
    for (int i = 10; i < 600; ++i) {
      const double x = 0.02 * i, here = f(x), next = f(x + 0.02);
      if (here * next >= 0) continue;
      spectrum.insert(spectrum.end(), n == 0 ? 1 : 2, std::pow(x + 0.02 * here / (here - next), 2));
    }
  }
  return spectrum;
}

class PetscOptionsVariable {
 public:
  explicit PetscOptionsVariable(const char* text) { setenv("PETSC_OPTIONS", text, 1); }
  ~PetscOptionsVariable() { unsetenv("PETSC_OPTIONS"); }
};

}  // namespace

TEST_CASE("laplacian: boxes have their spectra") {
  const Boundary boundary = GENERATE(dirichlet, neumann);
  const auto check = [&](const std::vector<Axis>& axes, const Vector& sides, std::size_t count,
                         double tolerance) {
    expect_spectrum(*solve(Domain(axes), {.boundary = boundary, .modes = count}),
                    box_spectrum(sides, boundary), count, tolerance);
  };
  SECTION("a line, exactly, on a refined mesh") {
    check({Axis::uniform("x", 0, 2, 9)}, {2}, 30, 1e-3);
  }
  SECTION("a line, on a far finer mesh than it needs") {
    check({Axis::uniform("x", 0, 1, 60000)}, {1}, 10, 1e-5);
  }
  SECTION("a square, with its clusters") {
    check(square(41), {2.2, 2.2}, 80, 0.015);
  }
  SECTION("a grid of two points a side") {
    check(square(2), {2.2, 2.2}, 20, 0.1);
  }
  SECTION("a narrow strip") {
    check({Axis::uniform("x", 0, 1, 5), Axis::uniform("y", 0, 0.05, 9)}, {1, 0.05}, 10, 0.06);
  }
  SECTION("an uneven axis") {
    Axis x = Axis::uniform("x", 0, 1, 50);
    for (double& node : x.nodes) node = node * (1 + node);
    check({x, Axis::uniform("y", 0, 1, 30)}, {2, 1}, 25, 0.015);
  }
  SECTION("a slice") {
    check({Axis::uniform("x", 0, 2, 90), Axis::uniform("y", 3, 3, 1)}, {2}, 10, 1e-6);
  }
  SECTION("a cube") {
    check(
        {Axis::uniform("x", 0, 1, 13), Axis::uniform("y", 0, 1, 13), Axis::uniform("z", 0, 1, 13)},
        {1, 1, 1}, 20, 0.03);
  }
}

TEST_CASE("laplacian: a disc has Bessel zeros, on its own mesh and on a coarser one") {
  const Boundary boundary = GENERATE(dirichlet, neumann);
  const std::size_t points = GENERATE(101, 440);
  const auto found = solve(masked(square(points), in_disc), {.boundary = boundary, .modes = 12});
  expect_spectrum(*found, disc_spectrum(boundary), 12, points == 101 ? 0.03 : 0.006);
  CHECK(found->mesh.nodes.size() < 40000);
}

TEST_CASE("laplacian: the globe has the spherical harmonics") {
  const Boundary boundary = GENERATE(dirichlet, neumann);
  const Domain globe =
      GENERATE(Domain({Axis::uniform("lat", -87.5, 87.5, 36), Axis::uniform("lon", 0, 355, 72)}),
               Domain({Axis::uniform("lon", -180, 180, 73), Axis::uniform("lat", -90, 90, 37)}));
  CHECK_FALSE(has_open_edge(globe));
  CHECK(padded_volume(globe, 500) == Approx(4 * pi * std::pow(earth_radius_km, 2)));
  Vector exact;
  for (int l = 0; l < 6; ++l)
    exact.insert(exact.end(), 2 * l + 1, l * (l + 1) / std::pow(earth_radius_km, 2));
  const auto found = solve(globe, {.boundary = boundary, .modes = 25});
  expect_spectrum(*found, exact, 25, 0.015);

  // A harmonic of degree 1 has the Hessian -f / R^2 times the identity, also across the seam.
  const auto basis = laplacian_basis(globe, found, {.features = 4});
  const bool lat_first = globe.axes()[0].name == "lat";
  const Vector point = lat_first ? Vector{41, 358} : Vector{179, 41};
  const Matrix value = at(*basis, point);
  for (std::size_t m = 1; m < 4; ++m) {
    const double expected = -value(0, m) / std::pow(earth_radius_km, 2);
    const double margin = 0.01 * largest(value) / std::pow(earth_radius_km, 2);
    CHECK(at(*basis, point, {{2, 0}})(0, m) == Approx(expected).margin(margin));
    CHECK(at(*basis, point, {{0, 2}})(0, m) == Approx(expected).margin(margin));
    CHECK(at(*basis, point, {{1, 1}})(0, m) == Approx(0).margin(margin));
  }
}

TEST_CASE("laplacian: signs and rotations depend on the eigenspaces alone") {
  const double c = std::cos(0.7), s = std::sin(0.7);
  laplacian::Eigenpairs plain{{1, 2, 2}, Matrix(3, 4, {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0})};
  laplacian::Eigenpairs turned{{1, 2, 2}, Matrix(3, 4, {-1, 0, 0, 0, 0, c, s, 0, 0, s, -c, 0})};
  make_canonical(plain);
  make_canonical(turned);
  CHECK(distance(plain.vectors, turned.vectors) < 1e-12);
  CHECK(std::abs(plain.vectors(0, 0)) == Approx(1));
}

TEST_CASE("laplacian: the modes do not depend on the ranks or on the solver", "[mpi]") {
  const Domain domain = masked(square(40), [](Point p) { return in_disc(p) || p[0] + p[1] > 2; });
  const EigenRequest request{.boundary = neumann, .modes = GENERATE(5U, 150U)};
  const auto shared = solve(domain, request, Communicator::world());
  CHECK(*shared->modes == *solve(domain, request)->modes);
  CHECK(shared->eigenvalues == solve(domain, request)->eigenvalues);

  const PetscOptionsVariable options(
      "-st_pc_factor_mat_solver_type petsc -st_pc_factor_mat_ordering_type nd "
      "-eps_krylovschur_nev 30 -eps_krylovschur_ncv 70");
  const auto other = solve(domain, request, Communicator::world());
  const Matrix points = random_points(domain, 50);
  CHECK(distance(evaluate(*all_modes(domain, other), points),
                 evaluate(*all_modes(domain, shared), points)) < 1e-4);
}

TEST_CASE("laplacian: a large mesh in three dimensions is solved with or without MUMPS") {
  const Domain box({Axis::uniform("x", 0, 1, 12), Axis::uniform("y", 0, 1.2, 12),
                    Axis::uniform("z", 0, 9, 125)});
  const PetscOptionsVariable options(GENERATE("", "-st_pc_factor_mat_solver_type petsc"));
  expect_spectrum(*solve(box, {.modes = 8}), box_spectrum({1, 1.2, 9}, dirichlet), 8, 0.01);
}

TEST_CASE("laplacian: failures reach every rank", "[mpi]") {
  const Domain domain(square(30));
  CHECK_THROWS_WITH(solve(domain, {.modes = 30000000}, Communicator::world()), Says("memory"));
  const PetscOptionsVariable options(GENERATE(
      "-eps_tol 0.5 -eps_krylovschur_nev 10 -eps_krylovschur_ncv 20 -eps_krylovschur_mpd 20",
      "-st_pc_type unheard_of"));
  CHECK_THROWS_WITH(solve(domain, {.modes = 40}, Communicator::world()),
                    Says("the eigensolve failed"));
}

TEST_CASE("laplacian: a host program's PETSc is left as it was", "[mpi]") {
  CHECK_FALSE(PetscInitializeCalled);
  check(PetscInitializeNoArguments());
  CHECK(solve(Domain(square(25)), {.modes = 5})->eigenvalues.size() >= 5);
  CHECK(PetscInitializeCalled);
  check(PetscFinalize());
}

TEST_CASE("laplacian: an extended eigenbasis is that of a whole solve", "[mpi]") {
  // A wall parts a basin for SLEPc from one that is small enough for LAPACK.
  const std::vector axes{Axis::uniform("x", 0, 1, 61), Axis::uniform("y", 0, 0.83, 50)};
  std::vector<std::uint8_t> inside(axes[0].nodes.size() * 50, 1);
  std::fill_n(&inside[std::size_t{6} * 50], 50, 0);
  const Domain domain(axes, inside);
  const Boundary boundary = GENERATE(dirichlet, neumann);
  Reporter silent;
  const auto up_to = [&](double wavenumber, double most_step, EigenbasisPointer smaller) {
    return solve_eigenbasis(
        Communicator::world(), domain,
        {.boundary = boundary, .wavenumber = wavenumber, .most_step = most_step}, silent,
        std::move(smaller));
  };
  // A known eigenfunction with its sign reversed shows that it was copied.
  Eigenbasis marked = *up_to(20, 0, nullptr);
  std::vector<float> values = *marked.modes;
  for (std::size_t i = 3; i < values.size(); i += marked.eigenvalues.size()) values[i] = -values[i];
  marked.modes = std::make_shared<const std::vector<float>>(std::move(values));
  const auto smaller = std::make_shared<const Eigenbasis>(std::move(marked));

  for (const double most_step : {0.0, 0.01}) {  // the second needs a finer mesh
    const EigenbasisPointer whole = up_to(33, most_step, nullptr),
                            grown = up_to(33, most_step, smaller);
    const bool same_mesh = whole->mesh.nodes.size() == smaller->mesh.nodes.size();
    CHECK(same_mesh == (most_step == 0));
    REQUIRE(grown->eigenvalues.size() == whole->eigenvalues.size());
    double worst = 0;
    for (std::size_t m = 0; m < whole->eigenvalues.size(); ++m) {
      CHECK(grown->eigenvalues[m] == Approx(whole->eigenvalues[m]).epsilon(1e-6).margin(1e-7));
      const double sign = same_mesh && m == 3 ? -1 : 1;
      for (std::size_t node = 0; node < whole->mesh.nodes.size(); ++node) {
        worst = std::max(worst, std::abs(sign * grown->at(node)[m] - whole->at(node)[m]));
      }
    }
    CHECK(worst < 1e-3);
  }
}
