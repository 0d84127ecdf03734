#!/bin/bash
# Runs in the guest, and leaves in $RESULTS what test_lab.py judges. $bin is the folder of the built programs.
set -u
source tests/lab/networks.sh
bin=$(cat "$RESULTS/bin")

# check NAME [COMMAND THAT RUNS IT]...
check() { "${@:2}" "$bin/hostprobe" check --state-dir "/tmp/state-${1%_[0-9]*}" --json - >"$RESULTS/$1.json"; }

check no_rnic
pcie_rnics
# The emulator's speed varies, so perftest runs between the checks.
for n in $(seq 10); do
    check "healthy_$n"
    ((n % 3)) || PERFTEST_OPTIONS="-n 100" benchmarks/perftest_pairs.sh rxe0:0 >>"$RESULTS/perftest"
done

check together_1 &
check together_2
wait

# The program is run through a copy, since other users may not reach the build folder.
cp "$bin/hostprobe" /run/hostprobe-copy
# shellcheck disable=SC2317  # check calls it
as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups /run/hostprobe-copy "${@:2}"; }
chmod 600 /dev/infiniband/uverbs*
check no_permission as_nobody
chmod 666 /dev/infiniband/uverbs*
(ulimit -l 64 && check memlock as_nobody)
check unprivileged as_nobody

ip link set eth1 down
check port_down
ip link set eth1 up

# QEMU has no GPU, so the last NIC's function is dressed as one. It shares a switch with rxe2.
rdma link delete rxe3
function=$(realpath /sys/class/net/eth3/device/..)
cat "$function/config" >/run/config
printf '\xde\x10\x30\x23' | dd of=/run/config bs=1 conv=notrunc status=none
printf '\x02\x03' | dd of=/run/config bs=1 seek=10 conv=notrunc status=none
echo 0x10de >/run/vendor
echo 0x2330 >/run/device
echo 0x030200 >/run/class
printf '0x%016x 0x%016x 0x%016x\n' 0 0 0 $((1 << 40)) $(((1 << 40) + (1 << 37) - 1)) 0 >/run/resource
for file in config vendor device class resource; do mount --bind "/run/$file" "$function/$file"; done
mkdir /run/no-cuda && touch /run/no-cuda/libcuda.so.1
check gpu_without_driver env LD_LIBRARY_PATH=/run/no-cuda
check gpu env LD_LIBRARY_PATH="$bin/../lib/lab" CUDA_STAND_IN_LOG="$RESULTS/cuda_calls"
pgrep -c hostprobe >"$RESULTS/processes_left"
exit 0
