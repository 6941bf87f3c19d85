import re
from datetime import UTC, datetime
from html import unescape
from traceback import format_exception

from hypothesis import given
from hypothesis import strategies as st

from flightreel.schema.recorded_run import RecordedRun, RecordingIndex
from flightreel.schema.replays import Decision, Pause
from flightreel.schema.runs import END, START, Edge, Node, Run, Shape, Step
from flightreel.values.diff import Change, diff
from flightreel.values.markers import MASK
from flightreel_web.views import formats, tracebacks
from flightreel_web.views.diffs import diff_rows
from flightreel_web.views.journey import Journey
from flightreel_web.views.pauses import history
from flightreel_web.views.trees import tree


def text_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


def shape_of(*edges, **subgraphs):
    """`a>b` is a fixed edge, and `a?b` a conditional one. `^` and `$` are the start and the end."""
    ends = {"^": START, "$": END}
    parsed = [
        Edge(source=ends.get(a, a), target=ends.get(b, b), conditional=sign == "?") for a, sign, b in edges
    ]
    names = sorted({name for edge in parsed for name in (edge.source, edge.target)} - {START, END})
    return Shape(nodes=[Node(name=name, subgraph=subgraphs.get(name)) for name in names], edges=parsed)


def edges_taken(shape, *visits):
    """Each visit is (name, superstep), or (name, superstep, its parent's name, kind)."""
    steps = [
        Step(
            id=f"{name}{index}",
            run_id="r",
            parent_id=next(
                (f"{n}{i}" for i, (n, *_) in enumerate([("root",), *visits]) if n == parent), None
            ),
            name=name,
            kind=kind,
            status="ok",
            start_ns=index,
            end_ns=index + 1,
            superstep=superstep,
        )
        for index, (name, superstep, parent, kind) in enumerate(
            (*visit, "root", "node")[:4] for visit in [("root", None, None, "graph"), *visits]
        )
    ]
    totals = dict.fromkeys(
        ("duration_ms", "step_count", "failed_steps", "prompt_tokens", "completion_tokens"), 0
    )
    run = Run(id="r", name="root", status="ok", started_at=datetime.now(UTC), **totals)
    journey = Journey(RecordedRun(RecordingIndex(run=run, steps=steps), lambda *_: []), shape)
    spelled = {START: "^", END: "$"}
    return {
        ">".join(
            "/".join(spelled.get(name, name) for name in end) for end in (edge.source, edge.target)
        ): edge.taken
        for edge in journey.picture(lambda *_: "").edges
        if edge.taken
    }


def test_a_loop_is_counted_and_a_branch_not_taken_is_not():
    shape = shape_of("^>a", "a?t", "t>a", "a?x", "a?$", "x>$")
    taken = edges_taken(shape, ("a", 1), ("t", 2), ("a", 3), ("t", 4), ("a", 5))
    assert taken == {"^>a": 1, "a>t": 2, "t>a": 2, "a>$": 1}


def test_a_join_is_reached_from_branches_of_different_lengths():
    shape = shape_of("^>a", "^>b", "b>c", "a>j", "c>j", "j>$")
    taken = edges_taken(shape, ("a", 1), ("b", 1), ("c", 2), ("j", 3))
    assert taken.keys() == {"^>a", "^>b", "b>c", "a>j", "c>j", "j>$"}


def test_a_run_that_begins_in_the_middle_is_not_joined_to_the_start():
    assert edges_taken(shape_of("^>a", "a>b", "b>$"), ("b", 2)) == {"b>$": 1}


def test_the_path_goes_through_a_subgraph():
    shape = shape_of("^>s", "s>$", s=shape_of("^>i", "i>$"))
    taken = edges_taken(shape, ("s", 1), ("g", None, "s", "graph"), ("i", 1, "g", "node"))
    assert taken.keys() == {"^>s/^", "s/^>s/i", "s/i>s/$", "s/$>$"}


def test_without_a_shape_the_order_of_the_steps_is_the_graph():
    assert edges_taken(None, ("a", None), ("b", None), ("a", None)) == {
        "^>a": 1,
        "a>b": 1,
        "b>a": 1,
        "a>$": 1,
    }


words = st.text("ab <&>\n办公室", min_size=1, max_size=40)


@given(words, words)
def test_a_word_diff_shows_both_texts_whole_and_marks_all_that_differs(before, after):
    (row,) = diff_rows([Change("", before, after)])
    assert (text_of(row.before), text_of(row.after)) == (before, after)
    kept = [re.sub(r"<(del|ins)>.*?</\1>", "", side, flags=re.S) for side in (row.before, row.after)]
    assert kept[0] == kept[1]


def test_a_word_diff_marks_whole_words_and_single_chinese_characters():
    english, chinese = diff_rows(diff(["to the office", "送到办公室"], ["to the offshore", "送到会议室"]))
    assert english.after == "to the <ins>offshore</ins>"
    assert chinese.after == "送到<ins>会议</ins>室"


def test_a_small_change_in_a_long_text_is_shown_with_little_around_it():
    filler = "lorem ipsum " * 100_000
    (row,) = diff_rows(diff(filler + "100 " + filler, filler + "80 " + filler))
    assert "<ins>80</ins>" in row.after
    assert len(row.after) < 1000


def test_a_diff_tells_an_absent_value_from_null_and_text_from_a_number():
    added, retyped = diff_rows(diff({"n": "1"}, {"n": 1, "gone": None})[::-1])
    assert (added.before, text_of(added.after).strip()) == (None, "null")
    assert 'class="string"' in retyped.before and 'class="number"' in retyped.after


def test_lossy_values_are_labelled():
    html = tree(
        {"key": {"$type": "masked"}, "header": f"Bearer {MASK}", "db": {"$type": "opaque", "$class": "a:Db"}}
    )
    assert re.findall(r'badge warn"[^>]*>(\w+)', html) == ["masked", "masked", "opaque"]


def test_another_languages_stack_is_kept_as_it_is():
    stack = "Error: boom\n    at lookup (/srv/tools.js:4:9)\n    at run (/srv/agent.js:9:1)"
    assert [block.text for block in tracebacks.fold(stack, "Error: boom")] == [stack]


def test_a_chained_exception_keeps_its_cause():
    frames = '  File "/srv/a.py", line 1, in f\n    g()\n'
    text = f"{frames}KeyError: 1\n\nThe above exception was the direct cause:\n\n{frames}ValueError: 2\n"
    blocks = tracebacks.fold(text, "ValueError: 2")
    assert [block.text[:11] or block.frames[0].code for block in blocks] == [["g()"], "KeyError: 1", ["g()"]]


def test_a_cost_is_never_shown_as_zero():
    assert [formats.money(cost) for cost in (None, 1e-9, 0.0123, 1234.5)] == [
        "–",
        "<$0.000001",
        "$0.0123",
        "$1,234.50",
    ]


def test_a_round_duration_drops_its_empty_unit():
    shown = [formats.duration(seconds * 1000) for seconds in (300, 310, 3600, 4200)]
    assert shown == ["5 min", "5 min 10 s", "1 h", "1 h 10 min"]


def test_an_edit_that_the_run_refused_is_not_listed_as_done():
    def pause(second, **more):
        spot = {"run_id": "r", "reason": "breakpoint", "name": "quote", "kind": "node", "waiting": False}
        edit = Decision(action="continue", value={"paid": 1})
        return Pause(
            id=str(second), created_at=datetime.fromtimestamp(second, UTC), decision=edit, **spot, **more
        )

    rows = history([pause(2, outcome="continued"), pause(1, outcome="unfit")])
    assert [words for _, words, _ in rows] == ["did not fit", "edited, continued"]


def test_the_traceback_of_an_exception_group_keeps_each_line_of_code():
    def charge():
        raise KeyError("card")

    try:
        try:
            charge()
        except KeyError as error:
            raise ExceptionGroup("tasks", [ExceptionGroup("inner", [error])]) from None
    except ExceptionGroup as group:
        blocks = tracebacks.fold("".join(format_exception(group)), "tasks (1 sub-exception)")
    code = {frame.function: frame.code for block in blocks for frame in block.frames}
    assert code["charge"] == ['raise KeyError("card")']
    assert all(len(frame.code) == 1 for block in blocks for frame in block.frames)
    assert blocks[-1].text == "KeyError: 'card'"
