#!/bin/sh
# Builds the kernels for a machine that this one is not, and runs Python on that build.
#
#   scripts/check_port.sh PORT                  the kernels' tests
#   scripts/check_port.sh PORT ARGUMENT...      `python ARGUMENT...`, such as `-m onetui run MODEL`
#
#   PORT     what runs                                     Debian packages
#   avx512   the AVX-512 kernels, emulated by SIMDe        libsimde-dev
#   neon     an arm64 Python and its wheels, under QEMU    gcc-aarch64-linux-gnu qemu-user
#   clang    the ordinary build, compiled by Clang         clang
#
# It needs an x86-64 Debian with AVX2. Everything goes to build/PORT, and later calls rebuild only
# what changed. QEMU_CPU=cortex-a72 makes `neon` a processor without dot products.
set -eu
cd "$(dirname "$0")/.."
port=${1:?usage: $0 avx512|neon|clang [ARGUMENT...]}
shift
work=$PWD/build/$port
python=$PWD/.venv/bin/python
option=
chosen=

# Unpacks Debian's arm64 Python beside the build, and leaves the system's packages alone.
fetch_arm64() {
    mkdir -p "$work/apt/lists/partial" "$work/apt/archives/partial"
    touch "$work/apt/status"
    set -- -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt"
    apt-get "$@" update
    apt-get "$@" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for package in "$work"/apt/archives/*.deb; do dpkg-deb -x "$package" "$work/root"; done
    version=$(readlink "$work/root/usr/bin/python3" | sed s/python//)
    # Compiling the standard library here saves doing so under QEMU.
    ./dev python -m compileall -qq "$work/root/usr/lib/python$version" || true
    # ONNX Runtime is left out: it crashes on import under QEMU.
    ./dev pip install --quiet --target "$work/root/usr/lib/python3/dist-packages" \
        --python-version "$version" --only-binary :all: --constraint requirements-dev.txt \
        --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 \
        --platform manylinux2014_aarch64 \
        ai-edge-litert click hypothesis ml_dtypes onnx Pillow pytest pytest-asyncio textual
    # QEMU looks here first. LiteRT reads this file, and the host's describes an x86.
    mkdir -p "$work/root/proc"
    for core in $(seq 0 $(($(nproc --all) - 1))); do
        printf '%s\t: %s\n' processor "$core" Features 'fp asimd' 'CPU implementer' 0x41 \
            'CPU architecture' 8 'CPU variant' 0x0 'CPU part' 0xd0c 'CPU revision' 0
        echo
    done > "$work/root/proc/cpuinfo"
    cat > "$work/cross.ini" <<END
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
cython = 'cython'
python = '$python'
[built-in options]
c_args = ['-idirafter', '$work/root/usr/include']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
    cat > "$python" <<END
#!/bin/sh
exec qemu-aarch64 -L "$work/root" -0 "$python" "$work/root/usr/bin/python3" "\$@"
END
    chmod +x "$python"
}

case $port in
avx512) option=-Demulate_avx512=true ;;
clang) export CC=clang ;;
neon)
    option=--cross-file=$work/cross.ini python=$work/root/usr/bin/emulated-python
    chosen='not forked_child' # QEMU 7.2 aborts when a process with threads forks
    [ -x "$python" ] || fetch_arm64
    ;;
*) echo "there is no port $port" >&2 && exit 2 ;;
esac

[ -e "$work/meson/build.ninja" ] ||
    ./dev meson setup "$work/meson" ${option:+"$option"} -Dpython.platlibdir=/ -Dpython.purelibdir=/ \
        -Dpython.bytecompile=-1
./dev ninja -C "$work/meson" --quiet
rm -rf "$work/site"
./dev meson install -C "$work/meson" --quiet --no-rebuild --destdir "$work/site"

# This build must be imported, not the checkout or its editable install.
MESONPY_EDITABLE_SKIP=$(printf %s: "$PWD"/build/cp*)
export MESONPY_EDITABLE_SKIP PYTHONPATH="$work/site" PYTHONSAFEPATH=1
"$python" - <<'END'
import os
from onetui.kernels_cy import kernel

assert kernel.__file__.startswith(os.environ["PYTHONPATH"]), kernel.__file__
print("instruction sets:", *kernel.instruction_sets())
END
[ $# -gt 0 ] || set -- -m pytest -q tests/kernels -k "$chosen"
exec "$python" "$@"
