"""What ./run installs, and what `meson install` gives, used from outside the checkout."""
import os
import re
import shutil
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from harness import BUILD, CC, COMPILE, ENVIRONMENT, ROOT, finish, shell

PROGRAM = """
#include <tapeflow/flows.h>
int main(void)
{
    double row[2];
    flow_model *model = flow_model_load("m", NULL, NULL);
    bool ok = model && flow_model_sample(model, 1, 0, row, NULL);
    flow_model_free(model);
    return !ok;
}
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The prefix, the library's folder, and an environment that knows only them."""
    stage = tmp_path_factory.mktemp("stage")
    shell(f"meson install -C {BUILD} --no-rebuild --quiet --destdir {stage}")
    prefix = next(stage.rglob("bin")).parent
    library = next(stage.rglob("libtapeflow.so")).parent
    description = library / "pkgconfig/tapeflow.pc"
    description.write_text(re.sub("^prefix=.*", f"prefix={prefix}", description.read_text()))
    own = {
        "PATH": prefix / "bin",
        "LD_LIBRARY_PATH": library,
        "PKG_CONFIG_PATH": description.parent,
    }
    own = {name: f"{folder}:{os.environ.get(name, '')}" for name, folder in own.items()}
    return prefix, library, {**ENVIRONMENT, **own}


def test_tools_plugins_and_programs_work_from_the_prefix(installed):
    prefix, library, environment = installed
    Path("program.c").write_text(PROGRAM)
    shell(
        f"""
        {COMPILE} -shared -fPIC {ROOT}/examples/gated_plugin.c -o gated.so \\
            $(pkg-config --cflags --libs tapeflow)
        tapeflow-train moons --arch ./gated.so --steps 5 -o gated
        tapeflow-sample gated --arch ./gated.so -n 3
        tapeflow-train moons --steps 5 -o m
        {COMPILE} program.c -o shared $(pkg-config --cflags --libs tapeflow) && ./shared
        {COMPILE} program.c -o static {library}/libtapeflow.a $LDFLAGS -Wl,--as-needed \\
            $(pkg-config --cflags --libs --static tapeflow) && LD_LIBRARY_PATH= ./static
        """,
        env=environment,
    )
    tools = sorted(path.name for path in prefix.glob("bin/*"))
    assert len(tools) == 6 and tools == sorted(
        path.stem for path in prefix.glob("share/man/man1/*")
    )


@pytest.mark.parametrize("compiler", [f"{CC} -std=c11 -x c", "c++ -std=c++11 -x c++"])
def test_each_header_compiles_alone(installed, compiler):
    include = installed[0] / "include"
    headers = " ".join(str(path) for path in include.rglob("*.h") if path.name != "mpi.h")
    Path("units").mkdir()
    for number, header in enumerate(headers.split()):
        Path(f"units/{number}").write_text(f'#include "{header}"\nextern int something;\n')
    shell(f"{compiler} -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I{include} units/*")


def test_exactly_the_public_api_is_exported(installed):
    prefix, library, _ = installed
    listing = shell(f"nm -D --defined-only {library}/libtapeflow.so").stdout
    exported = {name for name in listing.split()[2::3] if not name.startswith("_")}
    code = "".join(path.read_text() for path in prefix.glob("include/**/*.h"))
    code = re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL)
    inline = set(re.findall(r"static inline \w+ (\w+)", code))
    declared = set(re.findall(r"^\w[\w ]*[ *](\w+)\([^*]", code, re.MULTILINE)) - inline
    declared |= set(re.findall(r"(\w+_names)\[\]", code))
    declared |= set(re.findall(r"^extern const flow_space (\w+);", code, re.MULTILINE))
    declared |= {"ad_" + name for name in re.findall(r"\bX\(\w+, (\w+),", code)}
    assert exported == declared


def build_on_mock_debian(packages, **commands):
    """The calls that `./run build` makes for a user who is not root.

    `packages` maps a name to the architectures that it is installed for; any other is native.
    """
    folder = Path("bin").resolve()
    folder.mkdir()
    cases = "".join(f"{name}) all='{kinds}' ;; " for name, kinds in packages.items())
    scripts = {
        "dpkg": "echo amd64",
        "dpkg-query": f"""case $4 in {cases} *) all=amd64 ;; esac
            line=${{3//'${{db:Status-Status}}'/installed}}
            for one in $all; do printf "${{line//'${{Architecture}}'/$one}}"; done
            [[ $all ]]""",
        "apt-get": f'echo apt-get "$@" >>{folder}/calls',
        "meson": f'echo meson "$1" >>{folder}/calls',
        **commands,
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!{shutil.which('bash')}\n{script}\n")
        (folder / name).chmod(0o755)
    for name in ["bash", "dirname", "env", "grep"]:
        (folder / name).symlink_to(shutil.which(name))
    said = finish([ROOT / "run", "build"], env={"PATH": str(folder), "EUID": "1000"}).stderr
    return (folder / "calls").read_text().splitlines(), said


def test_run_installs_only_what_this_architecture_lacks():
    packages = {"zlib1g-dev": "amd64 i386", "meson": "all", "libcsv-dev": "i386", "gcc": ""}
    calls, _ = build_on_mock_debian(packages, sudo='exec "$@"')
    assert calls[1].endswith("--no-install-recommends gcc libcsv-dev")
    assert calls[2:] == ["meson setup", "meson compile"]


@pytest.mark.parametrize("commands", [{}, {"sudo": "exit 1"}], ids=["no sudo", "sudo refuses"])
def test_run_builds_without_the_right_to_install(commands):
    calls, said = build_on_mock_debian({"libsleef-dev": ""}, **commands)
    assert calls == ["meson setup", "meson compile"]
    assert "ask an administrator for: libsleef-dev" in said


# What each folder may include, beside the public headers and all that those folders may.
BELOW = {
    "ad": [],
    "nn": ["ad"],
    "flows/table": ["nn"],
    "flows/io": ["flows/table"],
    "flows/store": ["flows/table"],
    "flows/format1": ["flows/store"],
    "flows/columns/kinds": ["flows/format1"],
    "flows/columns": ["flows/columns/kinds"],
    "flows/format1/rows": ["flows/columns"],
    "flows/masked": ["flows/columns"],
    "flows/spaces": ["nn"],
    "flows/paths": ["flows/spaces"],
    "flows/state": ["flows/paths"],
    "flows/transport": ["flows/state"],
    "flows/couplings": ["flows/transport"],
    "flows/objectives": ["flows/state"],
    "flows": ["flows/couplings", "flows/objectives"],
    "flows/training": ["flows"],
    "flows/solvers": ["flows"],
    "flows/model": [
        "flows/io",
        "flows/masked",
        "flows/format1/rows",
        "flows/training",
        "flows/solvers",
    ],
    "flows/evaluation": ["flows/columns"],
    "tools": [],
}


def reach_of(edges):
    """All that each node leads to, itself included. It raises at a cycle."""
    reach = {}
    for name in TopologicalSorter(edges).static_order():
        reach[name] = {name}.union(*(reach[other] for other in edges.get(name, [])))
    return reach


def sources(*folders, root=ROOT):
    paths = [path for folder in folders for path in sorted((root / folder).rglob("*.[ch]"))]
    return {str(path.relative_to(root)): path.read_text() for path in paths}


def folder_of(name):
    """A new folder of flows needs a row in BELOW."""
    return str(Path(name).parent) if name.startswith("flows/") else name.split("/")[0]


def test_includes_point_one_way():
    own = sources("ad", "nn", "flows", "tools")
    texts = {**own, **sources("tapeflow", root=ROOT / "include")}
    found = {name: re.findall(r'^#include ["<](.*)[">]', texts[name], re.M) for name in texts}
    assert all(
        set(re.findall(r'^#include "(.*)"', text, re.M)) <= set(own) for text in own.values()
    )
    reach, allowed = reach_of(found), reach_of(BELOW)
    assert "ad/kernels/kernels.h" in reach["ad/tape.c"]
    barred = {
        "ad": ("tapeflow/nn", "tapeflow/flows"),
        "nn": ("tapeflow/flows", "ad/kernels/", "ad/node.h"),
    }
    for name in texts:
        is_public = name.startswith("tapeflow/")
        layer = Path(name).parts[is_public].removesuffix(".h")
        assert not [other for other in reach[name] if other.startswith(barred.get(layer, ()))], name
        folders = {folder_of(other) for other in reach[name] if other in own}
        assert folders <= (set() if is_public else allowed[folder_of(name)]), name


def test_files_and_columns_know_nothing_of_each_other():
    for name, text in sources("flows/io", "flows/table").items():
        assert not re.search(r"flow_codec|flows/codec\.h|(->|\.)(like|codec)\b(?!`)", text), name
    for name, text in sources("flows/columns", "flows/table").items():
        assert not re.search(r"\b(fopen|open|nn_open|nn_file_\w+|flow_writer_\w+)\(", text), name


def test_all_headers_of_the_library_compile_as_one_unit():
    """Which they would not if two of them gave one name two meanings."""
    texts = {**sources("ad", "nn", "flows"), **sources("tapeflow", root=ROOT / "include")}
    # The kernels' templates need a type and an instruction set, and mpi.h an optional library.
    apart = re.compile(r"ad/kernels/(?!kernels|vision)|.*/mpi\.h")
    headers = [name for name in texts if name.endswith(".h") and not apart.match(name)]
    Path("unit.c").write_text("".join(f'#include "{name}"\n' for name in headers))
    shell(f"{COMPILE} -D_GNU_SOURCE -fopenmp -fsyntax-only -I{ROOT} -I{ROOT}/include unit.c")


def test_no_message_about_tables_assumes_a_command_line():
    for name, text in sources("flows/io", "flows/table", "flows/columns").items():
        assert not re.search(r'".*--[a-z]', text), name
