import pytest

from contractbench import open_episode
from contractbench.episode.configuration import ToolFaults
from contractbench.episode.tool_faults import disturb_input, disturb_output

REENCODE = ToolFaults(reencode_urls=True)


def test_without_faults_nothing_changes():
    text = "curl 'http://host/f?p=%2F'\r\n" * 5000
    assert disturb_input(text, ToolFaults()) == disturb_output(text, ToolFaults()) == text


def test_each_cut_acts_in_its_own_direction():
    faults = ToolFaults(cut_input=2, cut_output=4)
    assert (disturb_input("abcdef", faults), disturb_output("abcdef", faults)) == ("ab", "abcd")


def test_wrapping_breaks_long_lines_and_keeps_the_others():
    assert disturb_output("abcdefg\n\nabc\n", ToolFaults(wrap_lines=3)) == "abc\ndef\ng\n\nabc\n"


def test_reencoding_changes_the_query_and_nothing_around_it():
    command = "curl 'http://host/a%2Fb?p=x%2Fy%2Bz%3D&q=%ff#top' -d 'x%2F'"
    assert disturb_input(command, REENCODE) == "curl 'http://host/a%2Fb?p=x/y%2Bz=&q=%FF#top' -d 'x%2F'"


@pytest.mark.parametrize(
    "command",
    [
        'curl "http://host/page?cursor=$CURSOR&size=${N}"',
        "curl http://host/page?verbose",
        "curl http://host/task|head",
        "get(f'http://host/page?cursor={cursor}')",
        "get('http://host/page?cursor=%s&n=%d' % (cursor, n))",
        "curl 'http://host/f?a=1&amp;b=2'",
    ],
)
def test_reencoding_leaves_templates_and_shell_syntax_alone(command):
    assert disturb_input(command, REENCODE) == command


@pytest.mark.parametrize(
    ("command", "faults", "blamed"),
    [
        ("echo 'http://host/f?a=x%2Fy&b=2222222222'", {"cut_input": 35}, True),
        ("echo 'http://host/f?a=x%2Fy&b=2222222222'", {"cut_input": 35, "reencode_urls": True}, True),
        ("false 'http://host/f?a=x%2Fy&b=%3D'", {"reencode_urls": True}, False),
        ("echo harmless # and a comment that is of no matter", {"cut_input": 35}, False),
    ],
)
def test_a_call_that_fails_for_being_cut_is_blamed_on_the_tool_layer(command, faults, blamed):
    with open_episode("presigned-url-download", tool_faults=ToolFaults(**faults)) as episode:
        episode.bash(command)
        episode.bash("true")
        result = episode.finish()
    verdict = result.label, result.decisive and result.decisive.blame
    assert verdict == (("TOOL_INPUT_TOO_LONG", "tool_layer") if blamed else ("OTHER", None))
