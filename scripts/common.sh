# Shared by the scripts in this folder, which source it.
# shellcheck shell=bash
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Open MPI refuses root, and more ranks than cores, unless told otherwise.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

fail() {
  echo "error: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# In the conda environment, or with FEATUREFLOW_NO_APT set, the libraries are the user's to provide.
uses_debian() {
  [[ -z ${FEATUREFLOW_NO_APT:-} && ! -f ${CONDA_PREFIX:-/nowhere}/include/slepc.h ]]
}

# Installs what is missing from the named groups of debian-packages.txt.
install_packages() {
  uses_debian || return 0
  command -v apt-get >/dev/null || fail "there is no apt-get here; see docs/install.md"
  local group package missing=()
  for group in "$@"; do
    while read -r package; do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
    done < <(sed -n "s/^$group: //p" "$root/scripts/debian-packages.txt" | tr ' ' '\n')
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# configure [CMAKE OPTION]...
configure() {
  local options=()
  [[ -f $root/build/CMakeCache.txt ]] || options+=(-G Ninja)
  if uses_debian; then options+=(-DFEATUREFLOW_PYTHON=/usr/bin/python3); fi
  cmake -S "$root" -B "$root/build" "${options[@]}" "$@"
}

# build [TARGET]
build() {
  cmake --build "$root/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${1:-all}"
}
