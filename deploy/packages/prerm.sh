#!/bin/sh
# What the service has stored stays.
set -e
if [ "$1" = remove ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
    systemctl disable --now @UNIT@.service
fi
