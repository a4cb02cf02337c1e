"""tools/install-packages on other systems than Debian, whose package managers are stand-ins here."""
import shutil

import pytest

from harness import ROOT

PACKAGES = ROOT / "tools/packages"
UTILITIES = ["awk", "dirname", "grep", "realpath", "sed", "sort"]


def first_words(name):
    return {line.split()[0] for line in (PACKAGES / name).read_text().splitlines() if line[0] != "#"}


def test_every_package_of_the_build_has_its_other_names():
    assert first_words("names.txt") == first_words("build.txt") | first_words("web.txt")


@pytest.mark.parametrize("tools, missing, command", [
    (["dnf", "rpm"], "elfutils-devel|xz-devel", "dnf install elfutils-devel xz-devel"),
    (["pacman"], "libelf|ninja", "pacman -S libelf ninja"),
], ids=["fedora", "arch"])
def test_missing_packages_are_named_as_the_system_names_them(lab, tools, missing, command):
    for tool in tools:
        lab.write(f"bin/{tool}", f'#!/bin/bash\n[[ ! ${{@: -1}} =~ ^({missing})$ ]]\n').chmod(0o755)
    for utility in UTILITIES:
        (lab.path / "bin" / utility).symlink_to(shutil.which(utility))
    result = lab.run(ROOT / "tools/install-packages", "build", "package", env={"PATH": lab.path / "bin"})
    assert result.stderr.splitlines() == [f"Packages seem to be missing. As root, run: {command}",
                                          "This also needs what Debian calls: dpkg-dev file patchelf python3"]
