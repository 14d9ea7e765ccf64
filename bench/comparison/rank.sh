#!/bin/sh
# Usage: rank.sh FOLDER CPUS PROGRAM...
#
# Starts one rank in the same way under every launcher. Its input is the pipe FOLDER/RANK. CPUS has
# a CPU for each rank, apart by commas, or is "any".
set -eu
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$RANK}}
exec <"$1/$rank"
cpus=$2
shift 2
[ "$cpus" = any ] && exec "$@"
exec taskset -c "$(echo "$cpus" | cut -d, -f$((rank + 1)))" "$@"
