#!/bin/sh
# Install the tested versions into .venv, under the Python that .python-version names.
# Usage: scripts/install.sh REQUIREMENT, such as . or '.[dev]'. An up-to-date .venv needs no network.
set -eu
cd "$(dirname "$0")/.."

bootstrap_python=${PYTHON:-python3}
python_version=$(cat .python-version)
requirement=$1
reinstall=
# The checkout's path, because a virtual environment does not survive a move, then one line for
# each requirement that was installed to the end.
install_record=.venv/ttsgauge-installed
install_state="$requirement $(cat pyproject.toml envs/constraints.txt | cksum)"

# An old uv lacks `venv --force`.
if ! uv=$(command -v uv) || ! "$uv" venv --help | grep -q -e --force; then
  uv=.uv/bin/uv
  if ! "$uv" --version >/dev/null 2>&1; then
    echo "Installing uv into .uv"
    { "$bootstrap_python" -m venv --clear .uv && .uv/bin/python -m pip install --quiet uv; } || {
      echo "Cannot install uv with $bootstrap_python. Install its venv module (python3-venv" \
        "on Debian) or uv itself (https://docs.astral.sh/uv/), and run make again." >&2
      exit 1
    }
  fi
fi

installed_version=$(.venv/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null || true)
if [ "$installed_version" != "$python_version" ]; then
  # uv finds that interpreter, or downloads it. --force also replaces a half-created .venv.
  "$uv" venv --clear --force --python "$python_version" .venv
fi

if ! grep -sqxF "$(pwd -P)" "$install_record"; then
  # An interrupted installation can leave a package that is registered but incomplete.
  reinstall=--reinstall
elif grep -qxF "$install_state" "$install_record" &&
  "$uv" pip check --python .venv/bin/python >/dev/null 2>&1; then
  exit 0
fi

# uv does not read pip's configuration, where users name their mirror.
index_url=${PIP_INDEX_URL:-$("$bootstrap_python" -m pip config get global.index-url 2>/dev/null || true)}
if [ -n "$index_url" ]; then
  export UV_INDEX_URL="${UV_INDEX_URL:-$index_url}"
fi

# Without bytecode, each job would compile its imports again wherever Python may not cache them.
export UV_COMPILE_BYTECODE="${UV_COMPILE_BYTECODE:-1}"

rm -f "$install_record"
"$uv" pip install --python .venv/bin/python $reinstall \
  --constraint envs/constraints.txt pip --editable "$requirement"
# Every requirement includes the plain one.
printf '%s\n' "$(pwd -P)" "$install_state" ". ${install_state#* }" >"$install_record"
