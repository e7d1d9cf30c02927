#include "basis/laplacian/operator.hpp"

#include <cmath>

namespace featureflow::laplacian {

OwnedMat assemble_operator(const Communicator& comm, const Mesh& mesh, double unit) {
  const Range mine = comm.share(mesh.nodes.size());
  const auto owned = [&](std::size_t node) { return node >= mine.first && node < mine.end(); };
  const auto each_entry = [&](auto&& use) {
    for (const Link& link : mesh.links) {
      if (owned(link.from)) use(link.from, link.to, link.conductance);
      if (owned(link.to)) use(link.to, link.from, link.conductance);
    }
  };
  std::vector<PetscInt> local(mine.count, 1), remote(mine.count, 0);
  each_entry([&](std::size_t row, std::size_t column, double) {
    ++(owned(column) ? local : remote)[row - mine.first];
  });

  OwnedMat matrix;
  const auto rows = static_cast<PetscInt>(mine.count);
  check(MatCreateAIJ(comm.handle(), rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, 0, local.data(),
                     0, remote.data(), matrix.out()));
  const auto add = [&](std::size_t row, std::size_t column, double conductance) {
    const double mass = std::sqrt(mesh.nodes[row].volume * mesh.nodes[column].volume);
    check(MatSetValue(matrix, static_cast<PetscInt>(row), static_cast<PetscInt>(column),
                      conductance / (mass * unit), ADD_VALUES));
  };
  comm.agree([&] {
    for (std::size_t row = mine.first; row < mine.end(); ++row) {
      add(row, row, mesh.nodes[row].grounding);
    }
    each_entry([&](std::size_t row, std::size_t column, double conductance) {
      add(row, row, conductance);
      add(row, column, -conductance);
    });
  });
  check(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  check(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
  return matrix;
}

std::vector<OwnedMat> gather_blocks(Mat matrix,
                                    const std::vector<std::vector<std::int32_t>>& sets) {
  PetscMPIInt ranks = 1;
  MPI_Comm_size(PetscObjectComm(reinterpret_cast<PetscObject>(matrix)), &ranks);
  OwnedMat whole;
  check(MatCreateRedundantMatrix(matrix, ranks, PETSC_COMM_SELF, MAT_INITIAL_MATRIX, whole.out()));
  std::vector<OwnedMat> blocks(sets.size());
  for (std::size_t i = 0; i < sets.size(); ++i) {
    const std::vector<PetscInt> nodes(sets[i].begin(), sets[i].end());
    OwnedIS set;
    check(ISCreateGeneral(PETSC_COMM_SELF, static_cast<PetscInt>(nodes.size()), nodes.data(),
                          PETSC_COPY_VALUES, set.out()));
    check(MatCreateSubMatrix(whole, set, set, MAT_INITIAL_MATRIX, blocks[i].out()));
    check(MatSetOption(blocks[i], MAT_SYMMETRIC, PETSC_TRUE));
  }
  return blocks;
}

}  // namespace featureflow::laplacian
