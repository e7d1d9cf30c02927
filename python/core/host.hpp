#pragma once

// The library as a guest in an interpreter, which has its own uses for MPI, BLAS and the
// environment.
namespace featureflow::python {

/// While it lives, the process is set up as the program's is. The first starts MPI if nobody has.
class Guest {
 public:
  Guest();
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;
  ~Guest();

 private:
  int blas_threads_, openmp_threads_;
};

/// Ends MPI if a Guest started it.
void finish_mpi();

}  // namespace featureflow::python
