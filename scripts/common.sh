# shellcheck shell=bash
# What the scripts share. Source it; it changes to the project's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# What each job needs, as Debian's and Ubuntu's packages.
# shellcheck disable=SC2034
{
  build_packages=(gcc libc6-dev make cmake)
  python_packages=(python3-venv python3-dev)
  lint_packages=(git clang clang-format clang-tidy shellcheck "${python_packages[@]}")
  demo_packages=("${build_packages[@]}" openmpi-bin)
  test_packages=("${demo_packages[@]}" g++ pkg-config check libopenmpi-dev locales python3
    iproute2 libsodium-dev libucx-dev libdlpack-dev dpkg-dev file)
  abi_packages=("${build_packages[@]}" abigail-tools)
  aarch64_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
}

# For tests, which set what they need: the shell's own settings, and its place in any job, go.
forget_settings() {
  unset "${!C10D_@}" "${!GLOO_@}" "${!MASTER_@}" "${!UCX_@}" "${!SLURM_@}" "${!PMI@}" \
    "${!OMPI_COMM_@}" "${!TORCHELASTIC_@}" RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE
}

is_installed() {
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

# Installs those of the packages that are missing. Without apt, it names them and goes on.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This needs what Debian calls: $*"
    echo "On Fedora: gcc gcc-c++ make cmake pkgconf check-devel openmpi-devel (module load mpi)."
    echo "On Arch: base-devel cmake check openmpi. Going on with what is installed."
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing: ${missing[*]}"
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
