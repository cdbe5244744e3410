#!/bin/sh
# What tpu_vm.sh runs on each worker, from the home folder.
#
# Usage: tpu_worker.sh LAUNCH ZS3D_ARGUMENTS...   starts training unless it has started, and follows its log
#        tpu_worker.sh stop                       asks training to save and stop
#
# gcloud repeats a command when its connection drops. So training is detached from the connection,
# and a repeat, known by its LAUNCH, follows the same process and gives its exit status.
set -eu

state=.zs3d_jax
launch=$1
shift

# Training holds this lock for as long as it lives.
is_running() { ! flock --shared --nonblock $state/train.lock true; }
recorded() { cat "$state/train.$1" 2>/dev/null || true; }

exec 8>$state/start.lock
flock 8
request=$({ printf '%s\0' "$@" && cat $state/run.flags 2>/dev/null; } | cksum)
if [ "$launch" = stop ]; then
  if is_running; then kill "$(recorded pid)"; fi
  exec flock --shared $state/train.lock true
elif is_running; then
  if [ "$request" != "$(recorded request)" ]; then
    echo "tpu_vm.sh: another run is training on this worker. Wait for it, or end it with --stop." >&2
    exit 2
  fi
elif [ "$launch" != "$(recorded launch)" ]; then
  exec 9>$state/train.lock
  flock 9
  rm -f $state/train.status
  echo "$request" >$state/train.request
  : >$state/train.log
  setsid sh -c '"$@" & echo $! >"$0.pid"; wait $!; echo $? >"$0.status"' $state/train \
    $state/venv/bin/zs3d "$@" </dev/null >>$state/train.log 2>&1 8>&- &
  exec 9>&-
fi
echo "$launch" >$state/train.launch
exec 8>&-

flock --shared $state/train.lock true >/dev/null 2>&1 &
tail --lines=+1 --follow --sleep-interval=0.2 --pid=$! $state/train.log
status=$(recorded status)
exit "${status:-1}" # There is none if the worker was restarted.
