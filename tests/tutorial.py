"""Runs docs/tutorial.md in the current folder, as a reader would. `.ci/wheel` runs it too, outside the checkout."""

import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/tutorial.md"


def shape_of(text):
    """Figures differ from one machine's training to another's."""
    return re.sub(r"[ ]+", " ", re.sub(r"-?\d[\d.,]*(e-\d+)?", "N", text))


def follow():
    blocks = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for (language, text), (then, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if language == "python":
            Path("make_model.py").write_text(text)
        elif language == "sh":
            shown = shown if then == "text" else ""
            done = subprocess.run(["bash", "-ec", text], capture_output=True, text=True)
            missing = [
                line for line in shown.splitlines() if shape_of(line.removesuffix("...")) not in shape_of(done.stdout)
            ]
            if done.returncode != shown.startswith("FAILED") or missing:
                sys.exit(f"{text}exited with {done.returncode}, without {missing}:\n{done.stdout}{done.stderr}")


if __name__ == "__main__":
    follow()
