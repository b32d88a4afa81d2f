import fuzzydsl
from fuzzydsl.workbench import rendering

RULES = """
INPUT "<b>x" [0, 10] TERMS "<u>low", high
OUTPUT y [0, 10] UNIT "<s>"
IF "<b>x" IS "<u>low" THEN y = 2
IF "<b>x" IS high THEN y = 6
"""


def test_chart_coordinates_match_values_and_names_are_escaped():
    system = fuzzydsl.parse(RULES)
    explanation = system.explain({"<b>x": 2.5})
    input_html = rendering.render_input_chart(system.structure, explanation.inputs["<b>x"])
    output_html, rules_html = (
        rendering.render_outputs(system.structure, system.structure, explanation),
        rendering.render_fired_rules(explanation),
    )

    assert 'class="mark" points="250.0,0 250.0,1000"' in input_html
    # The strengths are 3/4 and 1/4, so the output is 3, and the second stem is a third as tall as the first.
    assert 'class="mark" points="300.0,0 300.0,1000"' in output_html
    assert 'points="200,1000 200,0"' in output_html
    assert 'points="600,1000 600,667"' in output_html
    assert "&lt;u&gt;low" in input_html
    assert not any(tag in input_html + output_html + rules_html for tag in ("<b>x", "<u>", "<s>"))
