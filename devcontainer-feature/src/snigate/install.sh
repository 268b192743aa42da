#!/bin/sh
# Installs the helper, settles its options, and narrows sudo. It runs as root at image build, and downloads nothing.
set -eu
umask 022

# Not under /usr/local, which some images give to their user.
HELPER=/usr/bin/snigate-setup
SUDOERS=/etc/sudoers.d/zz-snigate
SIDECAR="to keep root, use the sidecar instead of this Feature: snigate init --sidecar"
here=$(dirname "$0")
: "${PROXY:=true}" "${GATE:=}" "${DIRECT:=}" "${KEEPSUDO:=false}" "${IFCONFIGURED:=false}" "${_REMOTE_USER:=root}"

fail() {
    printf 'snigate: %s\n' "$1" >&2
    shift
    printf '  %s\n' "$@" >&2
    exit 1
}

check_boolean() {
    case $2 in
        true | false) ;;
        *) fail "the option $1 is \"$2\"" "write true or false" ;;
    esac
}

refuse_root() {
    user=${_REMOTE_USER%%:*}
    if [ "$user" = 0 ] || [ "$(id -u "$user" 2>/dev/null)" = 0 ]; then
        fail "the remote user is root, who could remove the rules" "set \"remoteUser\" to another user" "or, $SIDECAR"
    fi
}

install_programs() {
    case $(uname -m) in
        x86_64) architecture=amd64 ;;
        aarch64) architecture=arm64 ;;
        *) architecture=$(uname -m) ;;
    esac
    [ -f "$here/bin/snigate-setup-$architecture" ] ||
        fail "this copy of the Feature has no helper for $architecture" "use the copy that \`make feature\` builds"
    mkdir -p /usr/bin /usr/lib/snigate
    rm -f "$HELPER"
    cp "$here/bin/snigate-setup-$architecture" "$HELPER"
    cp "$here/start" /usr/lib/snigate/start
    chmod 755 "$HELPER" /usr/lib/snigate /usr/lib/snigate/start
}

write_settings() {
    mkdir -p /etc/snigate
    printf '%s\n' version=1 "gate=$GATE" "direct=$DIRECT" "if-configured=$IFCONFIGURED" >/etc/snigate/setup.conf
    [ "$KEEPSUDO" = false ] || touch /etc/snigate/keep-sudo
    "$HELPER" check-config
}

# The last line that matches decides, so a denial at the end overrides every grant, to a user or to a group.
write_sudoers() {
    mkdir -p /etc/sudoers.d
    {
        # The helper believes these only in its first run, which comes before the workload.
        echo "Defaults!$HELPER env_keep += \"SNIGATE_ADDR HUMAN_PROXY_ADDR\", !requiretty"
        [ "$KEEPSUDO" = true ] || echo "ALL, !root ALL=(ALL:ALL) NOPASSWD: !ALL"
        echo "ALL ALL=(root) NOPASSWD:NOSETENV: $HELPER \"\", $HELPER --if-configured"
    } >"$SUDOERS"
    chmod 440 "$SUDOERS"
    # Grants are often appended to the main file, past the line that includes the folder.
    if [ -f /etc/sudoers ]; then printf '\n#include %s\n' "$SUDOERS" >>/etc/sudoers; fi
}

check_boolean proxy "$PROXY"
check_boolean keepSudo "$KEEPSUDO"
check_boolean ifConfigured "$IFCONFIGURED"
if [ "$PROXY" = false ]; then
    install_programs
    rm -f /etc/snigate/setup.conf
    echo "snigate: \"proxy\" is false, so this container's network is NOT filtered"
    exit 0
fi

refuse_root
install_programs
write_settings
write_sudoers
# The entrypoint runs as the container's user, and needs some way to root.
[ -x /usr/bin/sudo ] || chmod u+s "$HELPER"
if [ "$KEEPSUDO" = true ]; then
    echo "snigate: keepSudo is set, so whoever can use sudo can remove the rules; $SIDECAR"
else
    echo "snigate: sudo now runs snigate-setup and nothing else, since root could remove the rules; $SIDECAR"
fi
