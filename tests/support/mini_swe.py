"""The real mini-swe-agent, and an environment in which it knows no provider but a stand-in.

Run as a module, it installs the package.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import platformdirs

from tests.support.running import KEY

ROOT = Path(__file__).parents[2]
PACKAGE = "mini-swe-agent==2.4.6"


def python_with_mini():
    """A cached environment that adds the package, which is large, to what is installed in ours."""
    folder = platformdirs.user_cache_path("contractbench") / f"{PACKAGE}-{sys.implementation.cache_tag}"
    python, installed = folder / "bin" / "python", folder / "installed"
    ours = os.path.realpath(sysconfig.get_path("purelib"))
    if not installed.exists() or installed.read_text() != ours:
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        (next(folder.glob("lib/*/site-packages")) / "ours.pth").write_text(
            f"import site; site.addsitedir({ours!r})\n"
        )
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", PACKAGE], check=True)
        installed.write_text(ours)
    return python


def environment_for(provider, home):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)]),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "MSWEA_MODEL_NAME": "openai/gpt-4o",
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": KEY,
    }


if __name__ == "__main__":
    python_with_mini()
