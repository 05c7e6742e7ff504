# shellcheck shell=bash
# Functions that install what the other scripts need, or else print the command that will. To be sourced.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Installs those of the named Debian packages that are missing.
need_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    command -v apt-get >/dev/null ||
        fail "This system has no apt-get. Install its equivalent of these Debian packages: ${missing[*]}"
    local advice=("Some packages are missing. Install them, then try again:"
        "    sudo apt-get update && sudo apt-get install --no-install-recommends ${missing[*]}")
    if ((EUID != 0)); then
        sudo -n true 2>/dev/null || fail "${advice[@]}"
        as_root=(sudo -n)
    fi
    echo "Installing ${missing[*]}" >&2
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    # One unreachable source fails the update, and need not stop the installation.
    "${apt[@]}" update >&2 </dev/null || true
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 </dev/null || fail "${advice[@]}"
}

need_rust() {
    command -v cargo >/dev/null || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    command -v cargo >/dev/null || fail "Derny is built with Rust, and cargo is not on the PATH. Install it with rustup."
    command -v cc >/dev/null || need_packages gcc libc6-dev
}

need_jdk() {
    [[ -n ${JAVA_HOME:-} ]] || command -v javac >/dev/null || need_packages openjdk-17-jdk-headless
}

# Installs the JDK with a version such as 21 or 21.0.2 in the folder $2. Further arguments go to micromamba.
fetch_jdk() {
    local advice=("The tests need JDK $1 beside the usual one, and this script gets it from conda-forge with micromamba."
        "See that micromamba is installed and reaches conda-forge, then try again.")
    command -v micromamba >/dev/null || fail "${advice[@]}"
    echo "Installing JDK $1 from conda-forge in $2" >&2
    micromamba create --yes --quiet --prefix "$2" --override-channels --channel conda-forge "${@:3}" "openjdk=$1" \
        >&2 </dev/null || fail "${advice[@]}"
}

# Any update of the release $1. test-harness/src/releases.rs looks in the same places.
need_jdk_release() {
    local home variable=DERNY_JDK$1 prefix=$root/target/jdk$1
    [[ -z ${!variable:-} ]] || return 0
    for home in /usr/lib/jvm/* "$prefix/lib/jvm"; do
        [[ -x $home/bin/javac ]] && grep -qs "^JAVA_VERSION=\"$1" "$home/release" && return 0
    done
    fetch_jdk "$1" "$prefix"
}

# What these JDKs depend on is only for graphics.
need_jdk_updates() {
    local version prefix
    while read -r version; do
        prefix=$root/target/jdk-updates/$version
        [[ -x $prefix/lib/jvm/bin/javac ]] || fetch_jdk "$version" "$prefix" --no-deps
    done < <(grep -v '^#' "$root/test-harness/updates.txt")
}

# The test programs name their packages in their headers, so there is no second list to keep.
need_test_packages() {
    local packages program package
    mapfile -t packages < <({
        sed -snE '1s/.*(\/\/|;) jars: ([^;]+).*/\2/p' "$root"/test-programs/conformance/*.java | tr ' ' '\n'
        sed -nE 's/^\/\/ (jars|directory): ([^ ]+).*/\2/p' "$root"/test-programs/benchmarks/{apps,kernels}/*.java
        printf '%s\n' libjacoco-java junit5 libsurefire-java libmaven-{compiler,resources}-plugin-java
        printf '%s\n' tomcat10-{common,user} openjdk-17-jre
        while read -r program package; do
            [[ $program != chromium ]] || program=${CHROMIUM:-chromium}
            command -v "$program" >/dev/null || echo "$package"
        done < <(grep -v '^#' "$root/test-harness/programs.txt")
    } | sort -u)
    need_packages "${packages[@]}"
    need_jdk_release 17
    need_jdk_release 21
    need_jdk_release 25
    need_jdk_updates
}
