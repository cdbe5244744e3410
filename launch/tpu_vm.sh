#!/usr/bin/env bash
# Installs this checkout on every worker of an existing TPU VM and trains there.
#
# Usage: launch/tpu_vm.sh --tpu=NAME --zone=ZONE --flagfile=FILE_OR_PRESET
#                         [GCLOUD_FLAGS] [--skip_install] [--dry_run] [--] TRAIN_FLAGS...
#        launch/tpu_vm.sh --tpu=NAME --zone=ZONE [GCLOUD_FLAGS] --stop
#
#   GCLOUD_FLAGS    --project=ID; and for workers with no public address, --internal-ip
#                   or --tunnel-through-iap (which needs gcloud's alpha component)
#   --flagfile      a local file, which is copied to the workers, or a preset's name
#   --skip_install  keep what an earlier call installed, as when resuming
#   --dry_run       print the gcloud commands and run none
#   --stop          make the run that is training save and stop
#
# Every other flag goes to `zs3d train`. Paths in those flags and in the flagfile are the
# workers', from their home folder; with several workers, --workdir must be shared (gs://).
# Training outlives the SSH connection. The same command with --skip_install follows it
# again, or resumes it if it has stopped.
#
# Example: launch/tpu_vm.sh --tpu=my-tpu --zone=us-central2-b --flagfile=objects_paper \
#            --data=modelnet40 --workdir=gs://my-bucket/runs/objects
set -euo pipefail

readonly REMOTE=.zs3d_jax # under each worker's home folder
readonly RUNNER=$REMOTE/source/launch/tpu_worker.sh

fail() {
  echo "tpu_vm.sh: $1" >&2
  exit 2
}

# Single quotes, unlike printf %q, mean the same to any login shell on the workers.
quote() {
  local word escape="'\\''" words=()
  for word; do
    [[ $word =~ ^[A-Za-z0-9_@%+=:,./-]+$ ]] || word="'${word//\'/$escape}'"
    words+=("$word")
  done
  printf '%s\n' "${words[*]}"
}

tpu='' zone='' project='' flagfile='' route='' track='' install=true dry_run=false stop=false train_flags=()
while (($#)); do
  case $1 in
    --tpu=* | --zone=* | --project=* | --flagfile=*) name=${1%%=*} && printf -v "${name#--}" %s "${1#*=}" ;;
    --tpu | --zone | --project | --flagfile)
      [[ $# -gt 1 && $2 != -* ]] || fail "$1 needs a value."
      printf -v "${1#--}" %s "$2"
      shift
      ;;
    --skip_install | --skip-install) install=false ;;
    --dry_run | --dry-run) dry_run=true ;;
    --stop) stop=true ;;
    --internal[_-]ip | --tunnel[_-]through[_-]iap)
      [[ ! $route || $route == "${1//_/-}" ]] || fail "Give only one of --internal-ip and --tunnel-through-iap."
      route=${1//_/-}
      ;;
    --stop=* | --dry[_-]run=* | --skip[_-]install=* | --internal[_-]ip=* | --tunnel[_-]through[_-]iap=*)
      fail "${1%%=*} takes no value."
      ;;
    -h | --help) sed -n '2,/^set /s/^# \{0,1\}//p' "$0" && exit ;;
    --) ;;
    *) train_flags+=("$1") ;;
  esac
  shift
done
[[ $tpu && $zone && ($flagfile || $stop == true) ]] || fail "--tpu, --zone and --flagfile are all needed. See --help."
[[ $tpu =~ ^([A-Za-z0-9_][A-Za-z0-9_.-]*@)?[A-Za-z0-9][A-Za-z0-9_-]*$ ]] || fail "--tpu=$tpu is not a TPU's name."

checkout=$(cd "$(dirname "$0")/.." && pwd)
$stop || [[ -f $flagfile || -f $checkout/launch/flags/${flagfile%.flags}.flags ]] ||
  fail "--flagfile=$flagfile is neither a file nor a preset in launch/flags. Check the name."
$dry_run || command -v gcloud >/dev/null || fail "gcloud is not on PATH. Install the Google Cloud CLI."

[[ $route != --tunnel-through-iap ]] || track=alpha

staging=$(mktemp -d) agent=''
trap 'rm -rf "$staging"; [[ ! $agent ]] || kill "$agent"' EXIT

# gcloud reaches several workers at once only if its key is in an SSH agent. The script has an agent of its own
# unless the user's holds that key, so that no key stays unlocked afterwards.
load_key() {
  local key=~/.ssh/google_compute_engine fingerprint
  command -v ssh-agent >/dev/null || return 0 # gcloud then warns, and tries without.
  # gcloud makes its key on first use, and one worker needs no agent.
  [[ -f $key ]] || gcloud $track compute tpus tpu-vm ssh "$tpu" --command=true --worker=0 "${where[@]}"
  [[ -f $key ]] || return 0
  fingerprint=$(ssh-keygen -lf "$key" | cut -d' ' -f2)
  [[ $(ssh-add -l 2>/dev/null) != *"$fingerprint"* ]] || return 0
  eval "$(ssh-agent -s)" >/dev/null
  agent=$SSH_AGENT_PID
  ssh-add -q "$key" || fail "$key could not be unlocked. Run: ssh-add $key"
}

where=("--zone=$zone" ${project:+"--project=$project"} $route)
$dry_run || load_key

on_all_workers() {
  local command=(gcloud $track compute tpus tpu-vm "$@" --worker=all "${where[@]}")
  if $dry_run; then quote "${command[@]}"; else "${command[@]}"; fi
}

if $stop; then
  on_all_workers ssh "$tpu" "--command=sh $RUNNER stop"
  exit
fi

if $install; then
  # Only what the wheel is built from: a checkout also holds runs, data and a .venv.
  sources=()
  for source in pyproject.toml requirements.txt README.md LICENSE zs3d_jax launch splits hints; do
    if [[ -e $checkout/$source ]]; then sources+=("$source"); fi
  done
  COPYFILE_DISABLE=1 tar -czf "$staging/zs3d_jax.tar.gz" --exclude=__pycache__ -C "$checkout" "${sources[@]}"
  on_all_workers scp "$staging/zs3d_jax.tar.gz" "$tpu:$REMOTE.tar.gz"
  # uv fetches Python 3.12, which TPU images may lack; --target works without venv and despite PEP 668.
  # The lock makes a retry by gcloud wait for the attempt that lost its connection.
  on_all_workers ssh "$tpu" "--command=set -e
mkdir -p $REMOTE && cd $REMOTE
exec 8>start.lock && flock 8
flock --shared --nonblock train.lock true ||
  { echo 'tpu_vm.sh: a run is training here. Follow it with --skip_install, or end it with --stop.' >&2; exit 2; }
rm -rf source && mkdir source && tar -xzf ../$REMOTE.tar.gz -C source
test -x uv/bin/uv || python3 -m pip install --quiet --target=uv uv
test -x venv/bin/python || uv/bin/uv venv --python=3.12 venv
uv/bin/uv pip install --python=venv/bin/python --reinstall-package=zs3d_jax -r source/requirements.txt \"./source[gcs]\" \"jax[tpu]\""
fi

if [[ -f $flagfile ]]; then
  cat <"$flagfile" >"$staging/run.flags" # scp would read a colon in the user's path as a host
  on_all_workers scp "$staging/run.flags" "$tpu:$REMOTE/run.flags"
  flagfile=$REMOTE/run.flags
else
  flagfile=${flagfile%.flags}
fi

launch=$(date +%s)-$$-$RANDOM
train=(sh "$RUNNER" "$launch" train "--flagfile=$flagfile" --distributed=auto ${train_flags[@]+"${train_flags[@]}"})
on_all_workers ssh "$tpu" "--command=$(quote "${train[@]}")"
