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


@pytest.mark.parametrize(("cut_input", "verdict"), [(30, ("TOOL_INPUT_TOO_LONG", "tool_layer")), (99, None)])
def test_a_call_cut_inside_its_quotes_is_blamed_on_the_tool_layer(cut_input, verdict):
    with open_episode("presigned-url-download", tool_faults=ToolFaults(cut_input=cut_input)) as episode:
        episode.bash(f"curl -s '{episode.site.base_url}/task?a=1&b=2'")
        episode.bash("true")
        result = episode.finish()
    assert (result.decisive and (result.label, result.decisive.blame)) == verdict
