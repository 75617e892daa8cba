# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154  # single quotes hold what apt expands; scripts/whole-nova sets the rest
# What is fetched once from Debian and PyPI, before the lab cuts the network off.

hypervisor=(qemu-system-x86 libvirt-daemon libvirt-daemon-driver-qemu libvirt-clients python3-libvirt)
packages=(rabbitmq-server mariadb-server openssh-server dropbear-bin ovn-central ovn-host openvswitch-switch
    iproute2 nftables ethtool iputils-ping procps curl jq cpio kmod)
old_nova_packages=(python3-nova nova-common)

unpack() ( # DIR PACKAGE...
    rm -rf "$1" && mkdir -p "$1"/usr/{bin,sbin,lib} && cd "$1" || exit
    ln -s usr/{bin,sbin,lib} .
    apt-get download -qq "${@:2}"
    for deb in *.deb; do
        dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink
        rm "$deb"
    done
)

use_apt() { # The machine's own mirror, with lists of the lab's own.
    apt=$cache/apt
    mkdir -p "$apt/lists/partial"
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        awk '$1 == "bookworm" && /\/debian\/$/ && !n++ { print $2 }')
    printf 'deb %s %s main\n' "$mirror" bookworm "$mirror" bookworm-backports >"$apt/sources.list"
    printf '%s "%s";\n' Dir::Etc::SourceList "$apt/sources.list" Dir::Etc::SourceParts /dev/null \
        Dir::State::Lists "$apt/lists" Dir::Cache "$apt" APT::Sandbox::User root >"$apt/conf"
    export APT_CONFIG=$apt/conf
    apt-get update -qq
}
lacking() { apt-get install --simulate --no-install-recommends "$@" | sed -n 's/^Inst \([^ ]*\) [^(]*(\([^ ]*\) .*/\1=\2/p'; }

fetch_debian() (
    use_apt
    missing=$(lacking "${packages[@]}" && lacking --reinstall -t "$suite" "${hypervisor[@]}" "qemu-utils/$suite")
    kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image-/ && !n++ { print $2 }')
    # shellcheck disable=SC2046  # a list of names
    unpack "$cache/$suite" $(sort -u <<<"$missing")
    unpack "$cache/guest" "$kernel" busybox-static
)

fetch_old_nova() (
    use_apt
    # shellcheck disable=SC2046  # a list of names
    unpack "$cache/old-nova" $(lacking "${old_nova_packages[@]}")
    touch "$cache/old-nova/done"
)

fetch_python() {
    scripts/install python
    /usr/bin/python3 -m venv --clear "$cache/uv" # Debian's Python, for which its libvirt binding is built
    "$cache/uv/bin/pip" install -q uv==0.13.15
    /usr/bin/python3 -m venv --clear --without-pip "$cache/python"
    "$cache/uv/bin/uv" pip sync -q --no-cache --compile-bytecode --python "$cache/python/bin/python" "$pins"
}

fetch() {
    mkdir -p "$cache"
    {
        flock 9
        [[ $(cat "$cache/$suite/packages" 2>/dev/null) == "${packages[*]} ${hypervisor[*]}" ]] ||
            { fetch_debian; echo "${packages[*]} ${hypervisor[*]}" >"$cache/$suite/packages"; }
        ! $old_nova || [[ -e $cache/old-nova/done ]] || fetch_old_nova
        cmp -s "$pins" "$cache/pins" || { fetch_python; cp "$pins" "$cache/pins"; }
    } 9>"$cache/lock" >&2
}
