# shellcheck shell=bash
# Installs what ./dev needs: system packages through apt, and the rest from PyPI into .deps.

VENV=.deps/venv

BUILD_PACKAGES=(
    build-essential cmake ninja-build pkg-config python3-venv protobuf-c-compiler libprotobuf-c-dev
    libgrpc-dev libc-ares-dev libre2-dev libssl-dev librocksdb-dev libuv1-dev libxxhash-dev
    libzstd-dev zlib1g-dev
)
TEST_PACKAGES=(libcmocka-dev clang-format clang-tidy patchelf shellcheck)
# Only their headers are used. The capture library opens the job's own CUPTI when it runs.
NVIDIA_WHEELS=(nvidia-cuda-cupti==13.0.85 nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88)

need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "dev: this is not Debian or Ubuntu; going on as if these were installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "dev: installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# pip_once STAMP WANTED ARGUMENTS...: runs pip unless it has been run for the same WANTED.
pip_once() {
    local stamp=.deps/$1.stamp
    [[ -x $VENV/bin/pip && -f $stamp && $(<"$stamp") == "$2" ]] && return
    echo "dev: fetching $1" >&2
    [[ -x $VENV/bin/pip ]] || python3 -m venv "$VENV"
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check "${@:3}" >&2
    echo "$2" >"$stamp"
}

need_build_tools() {
    need_packages "${BUILD_PACKAGES[@]}"
    pip_once cuda-headers "${NVIDIA_WHEELS[*]}" --no-deps --upgrade --target .deps/nvidia "${NVIDIA_WHEELS[@]}"
}

need_test_tools() {
    need_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    pip_once test-tools "$(<tests/requirements.txt)" -r tests/requirements.txt
}
