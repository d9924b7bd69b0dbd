"""`python -m tapeflow` prints the flags that compile a plug-in or a program against the package."""

from pathlib import Path

package = Path(__file__).parent
print(f"-I{package}/include -L{package}/lib -l:libtapeflow.so.0 -Wl,-rpath,{package}/lib -lm")
