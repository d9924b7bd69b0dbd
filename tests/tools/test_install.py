"""What `meson install` gives, used from outside the checkout."""
import os
import re
from pathlib import Path

import pytest
from harness import BUILD, CC, COMPILE, ENVIRONMENT, ROOT, shell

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
    declared = set(re.findall(r"^[\w ]+[ *](\w+)\([^*]", code, re.MULTILINE)) - inline
    declared |= set(re.findall(r"(\w+_names)\[\]", code))
    assert exported == declared
