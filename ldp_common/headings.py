"""What people call the columns of a table. Each test takes a heading as it was written."""

import re
from collections.abc import Callable

_PERSON = (
    "(?:node|vertex|vertice|user|person|people|actor|author|character|member|friend|contact"
    "|neighbou?r|participant|employee|student|customer|account)"
)
_NODE = f"(?:{_PERSON}|name|id|email|handle)"
_THING = (
    "(?:item|movie|film|book|product|song|track|artist|album|game|paper|article|page|post|video"
    "|venue|place|business|company|group|club|event|course|project|repo|tag|topic)"
)
_TAIL = "(?:source|src|from|start|sender|follower|ego|origin|caller|citing|parent)"
_HEAD = (
    "(?:target|tgt|dst|dest|destination|to|end|receiver|recipient|followee|followed|following"
    "|alter|callee|cited|child|manager)"
)
_TIME = "(?:time(?:stamp)?|date(?:time)?|ts|t|unix(?:ts|time)?|when|day|week|month|year|period)"


def column_key(heading: str) -> str:
    """A heading without its case, spaces, punctuation and unit or id space in brackets."""
    return re.sub(r"\([^()]*\)$|[\W_]", "", heading.strip()).casefold()


def _test(pattern: str) -> Callable[[str], bool]:
    matches = re.compile(pattern).fullmatch
    return lambda heading: bool(matches(column_key(heading)))


is_names = _test(
    f"(?:full|screen|display|unique)?{_NODE}{{1,2}}(?:s|no|number)?|login|label|roster"
)
is_people = _test(f"{_PERSON}s?(?:id|name)?")
is_things = _test(f"{_THING}s?(?:id|name|title)?")
# A bare `start` and `end` are as often times, so they are left to the values below them.
is_tail = _test(f"(?!start$){_NODE}?{_TAIL}{_NODE}{{0,2}}|{_NODE}{{1,2}}[1a]|v1")
is_head = _test(
    f"(?!end$){_NODE}?{_HEAD}{_NODE}{{0,2}}|{_NODE}{{1,2}}[2b]|v2"
    f"|(?:friend|contact|neighbou?r){_NODE}?"
)
is_time = _test(f"(?:created|sent|event|start)?{_TIME}(?:utc|ms|s)?|(?:created|sent)(?:at|on)?")
is_amount = _test("weights?|w|count|value|score|rating|amount|strength|duration|seconds|sign|age")
is_class = _test("label|class|category|group|community|type|target")


def are_paired(first: str, second: str) -> bool:
    """Whether two headings differ only in their roles, as `src_ip` and `dst_ip` do."""
    tail = re.subn(f"^{_TAIL}|(?:{_TAIL}|(?<=[a-z]{{2}})[1a])$", "", column_key(first), count=1)
    head = re.subn(f"^{_HEAD}|(?:{_HEAD}|(?<=[a-z]{{2}})[2b])$", "", column_key(second), count=1)
    return tail == head and tail[1] == 1


def could_be_header(cells: list[str]) -> bool:
    """Whether a row starts with a usual heading, or has two."""
    tests = is_names, is_people, is_things, is_tail, is_head, is_time, is_amount
    known = [any(test(cell) for test in tests) for cell in cells]
    return known[0] or sum(known) > 1 or any(map(are_paired, cells, cells[1:], strict=False))
