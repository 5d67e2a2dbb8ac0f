#!/usr/bin/env bash
# Sourced by the other scripts: installs what is missing, and tells the build where MLIR 22 is.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
packages=(g++ lld-22 libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools libpolly-22-dev
  libclang-22-dev libzstd-dev zlib1g-dev libxml2-dev libz3-dev)

fail() {
  printf '%s\n' "$@" >&2
  exit 2
}

# Installs those of the named Debian packages that are missing.
install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

explain() {
  fail "passwalk needs Linux with glibc, and these, which could not be installed here:" \
    "  - MLIR and LLVM 22: headers, static and shared libraries, llvm-config and mlir-opt" \
    "  - libclang 22, Polly 22 and zstd with their headers, LLD, and a C++17 compiler" \
    "On Debian or Ubuntu (apt.llvm.org has them where the release does not):" \
    "  apt-get install ${packages[*]}" \
    "Elsewhere, install the same and set MLIR_SYS_220_PREFIX to \`llvm-config --prefix\`."
}

command -v cargo >/dev/null || fail "passwalk needs Rust 1.100 or later: see https://rustup.rs"
[[ $(uname) == Linux ]] || explain
if [[ -z ${MLIR_SYS_220_PREFIX:-} ]]; then
  if command -v apt-get >/dev/null; then
    install_packages "${packages[@]}" || explain
  fi
  config=$(command -v llvm-config-22 || command -v llvm-config) || explain
  MLIR_SYS_220_PREFIX=$("$config" --prefix)
fi
[[ -f $MLIR_SYS_220_PREFIX/lib/libMLIRCAPIIR.a ]] || explain
[[ $("$MLIR_SYS_220_PREFIX/bin/llvm-config" --version) == 22.* ]] || explain
export MLIR_SYS_220_PREFIX TABLEGEN_220_PREFIX=$MLIR_SYS_220_PREFIX MLIR_SYS_LINK_SHARED=1

manifest=(--locked --manifest-path "$root/Cargo.toml")
target=${CARGO_TARGET_DIR:-$root/target}

# Installs the engines that are fetched, into the user's data folder. $1 is a Cargo profile.
install_engines() {
  local engine
  command -v python3 >/dev/null || install_packages python3
  # The tests' own build has the program too. `cargo run` would compile it all again, with other features.
  cargo test --quiet "${manifest[@]}" --profile "$1" --test fast --no-run
  for engine in tensorflow iree; do
    "$target/${1/dev/debug}/passwalk" engines install "$engine"
  done
}

# Installs PyPI packages for checks and benchmarks.
export PASSWALK_PYTHON=$target/python/bin/python
install_python() {
  if [[ ! -x $target/python/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    python3 -m venv "$target/python"
  fi
  "$target/python/bin/pip" install --quiet "$@"
}
