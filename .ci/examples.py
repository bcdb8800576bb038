"""Run the quick examples of the docs, each page in an empty directory.

`sh` and `python` blocks run in order, and a `yaml` block whose first line is `# some/file.yaml`
is saved under that name. `console` blocks are slow or need a user's file, and are not run.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

CODE_BLOCK_PATTERN = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_page(page: Path, directory: Path) -> int:
    """Run the examples of `page` in `directory`, and return their number."""
    example_count, python_source = 0, ""
    for language, code in CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8")):
        if language == "yaml":
            if match := re.search(r"^# (\S+\.yaml)$", code, re.MULTILINE):
                path = directory / match[1]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(code, encoding="utf-8")
            continue
        if language == "python":
            python_source += code  # a block may use the names that earlier blocks define
            command = [sys.executable, "-c", python_source]
        else:
            command = ["bash", "-ec", code]
        result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=600)
        if result.returncode:
            sys.exit(f"An example in {page} failed:\n{code}\n{result.stderr}")
        example_count += 1
    return example_count


if __name__ == "__main__":
    total_count = 0
    for page_name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as directory:
            total_count += run_page(Path(page_name), Path(directory))
    print(f"{total_count} examples ran")
    sys.exit(total_count == 0)
