import re

import pytest


def listed_commands(lab):
    listing = lab.heaptally("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\S+)", listing, re.MULTILINE)


def test_every_command_describes_itself(lab):
    commands = listed_commands(lab)
    assert "help" in commands
    for command in commands:
        text = lab.heaptally("help", command).stdout
        assert text.startswith(f"Usage: heaptally {command}")
        assert text == lab.heaptally(command, "--help").stdout
        assert "\033" not in text and "(null)" not in text


def test_version(lab):
    assert re.fullmatch(r"heaptally \d+\.\d+\.\d+\n", lab.heaptally("--version").stdout)


@pytest.mark.parametrize("arguments, message", [
    ([], "Usage: heaptally COMMAND"),
    (["hlep"], "did you mean 'help'?"),
    (["./a.out"], "put 'run --' before it"),
    (["-q", "run"], "a command must come before -q"),
    (["help", "--colour"], "help has no option --colour"),
    (["help", "run", "report"], "'report' is one argument too many"),
    (["\033[2Jx"], "'?[2Jx' is not a command"),
])
def test_bad_usage_is_explained(lab, arguments, message):
    result = lab.heaptally(*arguments, status=2)
    assert message in result.stderr and not result.stdout


def test_full_disk_is_an_error(lab):
    with open("/dev/full", "w") as full:
        assert "No space left" in lab.heaptally("--help", stdout=full, status=2).stderr


@pytest.mark.parametrize("command, option", [
    ("attach", "--wrap"), ("attach", "--leaks"), ("attach", "--runtimes"), ("top", "--from"), ("log", "--at"),
    ("check", "--metric"),
])
def test_help_lists_no_option_that_is_refused(lab, command, option):
    assert not re.search(rf"^ {{6}}{option} ", lab.heaptally(command, "--help").stdout, re.MULTILINE)
