import pytest
from statements import DATA, check, meaning

from psgrun.checking import check_syntax
from psgrun.common.errors import InputError
from psgrun.language.syntax import Step


def labels(text):
    return [problem.objective[0].call.label for problem in check(text)]


def test_the_text_of_a_fold_is_its_body_in_lower_case():
    body = (
        "problem: problem_SimpleCrossValidation_NN, type = minimize\n"
        "objective: objective_cvar1\n"
        "cvar_risk_1(0.75,matrix_cut)\n"
        "value:\n"
        "cvar_risk_2(0.75,matrix_take)\n"
        "box_of_variables: lowerbounds = -10, upperbounds = 10\n"
    )
    fit, held_out = "cutout(2,3,matrix_r)", "takein(2,3,matrix_r)"
    second = check(f"for {{matrix_cut, matrix_take,NN}}=CrossValidation(3, matrix_r)\n{body}end")[1]
    body = body.replace("NN", "2").replace("matrix_cut", fit).replace("matrix_take", held_out)
    assert second.text == body.lower()
    names = ("matrix_cut", "matrix_take", "nn")
    assert second.steps == (Step(1, names, (fit, held_out, "2"), 2, fit, held_out),)


def test_unnamed_problems_keep_their_names_when_run_alone():
    problems = check("maximize\n avg(matrix_r)\nfor {#k} = {1}, {2}\nmaximize\n avg(matrix_t#k)")
    assert [problem.name for problem in problems] == ["problem_1", "problem_2", "problem_3"]
    assert [meaning(*check(p.text)) for p in problems] == list(map(meaning, problems))


def test_longer_names_win_and_items_are_not_rescanned():
    text = "for {qq; qq2} = {0.5; matrix_qq}\nminimize\n cvar_risk(qq, qq2)"
    (problem,) = check(text, {"matrix_qq": DATA["matrix_r"]})
    assert problem.objective[0].call.label == "cvar_risk(0.5,matrix_qq)"


def test_an_outer_name_does_not_break_an_inner_one():
    text = "for {q} = {0.5}\nfor {qq} = {1}, {2}\nminimize\n cvar_risk(q, matrix_tqq)"
    assert labels(text) == ["cvar_risk(0.5,matrix_t1)", "cvar_risk(0.5,matrix_t2)"]


def test_outer_items_may_hold_inner_names():
    text = "for {#f} = {avg(#m)}\nfor {#m} = CrossValidation(2, matrix_r)\nminimize\n #f"
    assert labels(text) == ["avg(cutout(1,2,matrix_r))", "avg(cutout(2,2,matrix_r))"]


def test_inner_names_leave_an_outer_fold_alone():
    text = (
        "for {fit} = CrossValidation(2, matrix_r)\n"
        "for {cut; out} = CrossValidation(2, fit)\nminimize\n avg(out)"
    )
    assert labels(text)[1] == "avg(takein(2,2,cutout(1,2,matrix_r)))"


def test_outer_names_set_the_inner_count():
    text = "for {#n} = {2}, {3}\nfor {#a} = CrossValidation(#n, matrix_r)\nminimize\n avg(#a)"
    assert len(check(text)) == check_syntax(text, "s.txt") == 5


def test_steps_without_for_follow_each_other_and_may_rebind():
    text = (
        "{#a} = {0.5}\n{#k; #s} = {1; }\nminimize\n cvar_risk#s(#a, matrix_t#k)\n"
        "{#a} = {0.9}\nminimize\n cvar_risk(#a, matrix_t#k)"
    )
    assert labels(text) == ["cvar_risk(0.5,matrix_t1)", "cvar_risk(0.9,matrix_t1)"]


def test_commas_part_items_only_where_they_part_the_names():
    expected = ["cvar_risk(0.5,takein(1,2,matrix_r))"]
    assert (
        labels("for {#a, #b} = {0.5, takein(1,2,matrix_r)}\nminimize\ncvar_risk(#a,#b)") == expected
    )
    assert labels("for {#a} = {0.5, takein(1,2,matrix_r)}\nminimize\ncvar_risk(#a)") == expected


def test_parameters_work_in_headers_and_replace_whole_words():
    (problem,) = check(
        "parameter_a = {0.5}; parameter_ab = matrix_r\nfor {#a} = parameter_a\n"
        "Problem: problem_parameter_a\n cvar_risk(#a, parameter_ab)"
    )
    assert problem.name == "problem_parameter_a"
    assert problem.objective[0].call.label == "cvar_risk(0.5,matrix_r)"


def test_an_unused_name_is_noted_once():
    problems = check("for {#k; #z} = {1; a}, {2; b}\nminimize\n avg(matrix_t#k)")
    assert [p.notes for p in problems] == [("the cycle on line 1 never uses its name '#z'",), ()]


@pytest.mark.parametrize(
    ("items", "line", "written"),
    [
        ("{0.5}, {0.9}", "cvar_risk_in(#a, matrix_r)", ["cvar_risk_in(#a,matrix_r)"]),
        ("{1}, {2}", "cvar_risk(.50, matrix_t#a)", ["cvar_risk(0.5,matrix_t#a)"]),
        ("{1}, {2}", "#a*cvar_risk(.50, matrix_r)", ["cvar_risk(0.5,matrix_r)"]),
        ("{}, {_g}", "avg#a(matrix_r)", ["avg#a(matrix_r)"]),
        ("{avg(matrix_r)}, {cvar_risk(0.5, matrix_r)}", "2*#a", ["#a"]),
        ("{avg(matrix_r) + max_risk(matrix_r)}", "#a", ["#a", "#a[2]"]),
        ("{0.5, matrix_r}, {0.9, matrix_t1}", "cvar_risk(#a)", ["cvar_risk(#a)"]),
        ("{matrix_t1}, {matrix_t2}", "avg(#a, matrix_r)", ["avg(#a)", "avg(matrix_r)"]),
        ("{matrix_t1}, {matrix_t2}", "pm_pen(vector_two, #a)", ["pm_pen(1,#a)", "pm_pen(2,#a)"]),
        ("{matrix_t1}, {matrix_t2}", "avg(cut(2,#a))", ["avg(cut(2,#a))[1]", "avg(cut(2,#a))[2]"]),
    ],
)
def test_written_labels_are_the_same_in_every_pass(items, line, written):
    for problem in check(f"for {{#a}} = {items}\ncalculate\nValue:\n {line}"):
        assert [call.written for call in problem.values] == written


def test_syntax_check_needs_no_data_and_judges_no_convexity():
    text = (
        "for {#a; #b} = CrossValidation(7, matrix_none, group = g)\n"
        "maximize\n cvar_risk(vector_none, #a)\nBox: >= point_none\nend\n"
        "for {#a} = WalkForward(250, 20, matrix_none)\nminimize\n avg(#a)"
    )
    assert check_syntax(text, "s.txt") == 8


@pytest.mark.parametrize("item", ["cvar_rsk(0.9, matrix_a)", "cvar_risk(matrix_a)", "avg(cut(2))"])
def test_syntax_check_sees_the_last_pass(item):
    with pytest.raises(InputError, match=r"s\.txt:3:"):
        check_syntax(f"for {{#f}} = {{avg(matrix_a)}}, {{{item}}}\nminimize\n #f", "s.txt")


def test_a_walk_need_not_mention_its_held_out_part():
    problems = check("for {#a; #b; #k} = WalkForward(1, 1, matrix_r)\nProblem: p#k\n avg(#a)")
    assert not any(problem.notes for problem in problems)
