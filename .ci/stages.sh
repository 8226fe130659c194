# shellcheck shell=bash
# What .ci/run and .ci/full share. A stage is a function named stage_NAME.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=cmake/packages.sh
source cmake/packages.sh

run_stages() {
  local stage began times=''
  for stage in "$@"; do
    echo "== $stage, at $SECONDS s"
    began=$SECONDS
    ("stage_$stage")
    times+=", $stage $((SECONDS - began)) s"
  done
  echo "== passed, in $SECONDS s$times"
}
