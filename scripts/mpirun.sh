# shellcheck shell=sh
# Source this to let Open MPI 4 and 5 run as root, with more ranks than cores, and with no ssh.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
command -v ssh >/dev/null || export OMPI_MCA_plm_rsh_agent=false PRTE_MCA_plm_ssh_agent=false
