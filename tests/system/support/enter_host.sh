#!/bin/sh
# Stands in for ssh: enter_host.sh ADDRESS COMMAND... runs the command on one of hosts.py's hosts.
holder=$(cat "$MR_HOSTS/$1") || exit 255
shift
exec nsenter --target "$holder" --net --uts --mount --pid --wd="$PWD" sh -c "$*"
