"""Local git repositories, archives and a fake conda, for the tests of `ttsgauge setup`."""

import io
import subprocess
import sys
from zipfile import ZipFile

# Creates an environment whose pip installs the modules in FAKE_MODULES, or fails without them.
_FAKE_CONDA = r"""#!/bin/sh
echo "$@" >>"$0.calls"
case $1 in
    create) prefix=$4 ;;
    venv) for prefix; do :; done ;;
esac
[ -e "$prefix" ] && echo "prefix already exists" && exit 1
mkdir -p "$prefix/bin" "$prefix/site"
cat >"$prefix/bin/python" <<END
#!/bin/sh
[ "\$2" = pip ] || PYTHONPATH="$prefix/site" exec "PYTHON" -S "\$@"
echo "\$@" >"$prefix/pip.call"
[ -z "\$FAKE_MODULES" ] && echo "ERROR: Failed building wheel for pyworld" && exit 1
for module in \$FAKE_MODULES; do : >"$prefix/site/\$module.py"; done
END
chmod +x "$prefix/bin/python"
"""


def write_fake_conda(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_FAKE_CONDA.replace('"PYTHON"', f'"{sys.executable}"'))
    path.chmod(0o755)
    return path


def run_git(directory, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", directory, *identity, *arguments], text=True)


def commit_files(repository, files, submodules=()):
    """Commit `files`, and each path, URL and commit of `submodules`. Return the commit."""
    if not repository.exists():
        repository.mkdir(parents=True)
        run_git(repository, "init", "--quiet")
    files = dict(files)
    for path, url, _ in submodules:
        files[".gitmodules"] = f'[submodule "{path}"]\npath = {path}\nurl = {url}\n'.encode()
    for name, content in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_bytes(content)
    run_git(repository, "add", *files)
    for path, _, commit in submodules:
        run_git(repository, "update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    run_git(repository, "commit", "--quiet", "--message", "Add files")
    return run_git(repository, "rev-parse", "HEAD").strip()


def create_zip(files):
    """Return an archive of `files`, whose keys are names or ZipInfo objects."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read_tree(directory):
    paths = filter(lambda path: path.is_file(), directory.rglob("*"))
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}
