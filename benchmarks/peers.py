"""Equivalents of a single-output system in each peer library.

Each builder returns functions that evaluate a batch and one row, or None if the system is unsupported.
"""

import ferrifuzz
import fuzzylite
import numpy as np

from fuzzydsl.language.printer import print_condition
from fuzzydsl.model.formulas import NumberLiteral


def _extract_definition(system):
    """Return the operator names, the rules as (antecedent, term), and each Sugeno term's coefficients."""
    structure, [output] = system.structure, system.outputs
    block = system.base.rule_blocks[0]
    names = {kind: structure.get_setting(kind, block).name for kind in ("tnorm", "implication")}
    names |= {kind: structure.get_setting(kind, output.name).name for kind in ("aggregation", "defuzzifier")}
    rules, coefficients_by_term = [], {}
    for rule_index, rule in enumerate(system.rules):
        [conclusion] = rule.conclusions
        term = getattr(conclusion, "term", f"c{rule_index}")
        rules.append((print_condition(rule.condition), term))
        formula = structure.get_conclusion_formula(conclusion)
        if isinstance(formula, NumberLiteral):
            coefficients_by_term[term] = [formula.value]
        elif formula:
            coefficients_by_term[term] = [
                formula.operands[0].value,
                *(part.operands[0].value for part in formula.operands[1:]),
            ]
        elif structure.is_value_conclusion(conclusion):
            coefficients_by_term[term] = list(output.get_term(term).shape.parameters)
    return names, rules, coefficients_by_term


def build_ferrifuzz(system, resolution):
    """Build `system` in ferrifuzz, which samples output sets at `resolution` points."""
    (names, rules, coefficients_by_term), [output] = _extract_definition(system), system.outputs
    if not coefficients_by_term and names["aggregation"] != "maximum":
        return None
    peer_names = {"minimum": "min", "mean_of_maxima": "mom"}
    peer = ferrifuzz.FuzzySystem(
        and_method=peer_names.get(names["tnorm"], names["tnorm"]),
        implication=peer_names.get(names["implication"], names["implication"]),
        defuzz_method=peer_names.get(names["defuzzifier"], names["defuzzifier"]),
        resolution=resolution,
    )
    for variable in (*system.inputs, output):
        peer_variable = ferrifuzz.Variable(variable.name, *variable.range)
        for term in variable.terms if variable is not output or not coefficients_by_term else ():
            peer_variable[term.name] = getattr(ferrifuzz.mf, term.shape.name)(*term.shape.parameters)
        for term, parameters in coefficients_by_term.items() if variable is output else ():
            peer_variable[term] = ferrifuzz.mf.singleton(parameters[0])
        (peer.add_output if variable is output else peer.add_input)(peer_variable)
    for term, (bias, *coefficients) in coefficients_by_term.items():
        if coefficients:
            peer.add_consequent(
                output.name,
                term,
                dict(zip((v.name for v in system.inputs), coefficients, strict=True)),
                bias=bias,
            )
    for condition, term in rules:
        peer += f"IF {condition} THEN {output.name} IS {term}"
    return lambda columns: np.asarray(peer.compute_batch(columns)[output.name]), peer.evaluate


def build_pyfuzzylite(system, resolution):
    """Build `system` in pyfuzzylite, which samples output sets at `resolution` points."""
    (names, rules, coefficients_by_term), [output] = _extract_definition(system), system.outputs
    peer_names = {
        "product": "AlgebraicProduct",
        "probabilistic_sum": "AlgebraicSum",
        "mean_of_maxima": "MeanOfMaximum",
    }
    names = {kind: peer_names.get(name, name.title()) for kind, name in names.items()}
    lines = ["Engine: peer"]
    for variable in (*system.inputs, output):
        lines += [f"{variable.role.title()}Variable: {variable.name}", "range: {} {}".format(*variable.range)]
        for term in variable.terms if variable is not output or not coefficients_by_term else ():
            lines.append(
                f"term: {term.name} {term.shape.name.title()} {' '.join(map(str, term.shape.parameters))}"
            )
    for term, (bias, *coefficients) in coefficients_by_term.items():
        lines.append(
            f"term: {term} {'Linear' if coefficients else 'Constant'} "
            f"{' '.join(map(str, [*coefficients, bias]))}"
        )
    mamdani_lines = [
        f"aggregation: {names['aggregation']}",
        f"defuzzifier: {names['defuzzifier']} {resolution}",
    ]
    lines += ["defuzzifier: WeightedAverage TakagiSugeno"] if coefficients_by_term else mamdani_lines
    lines += [
        "RuleBlock: rules",
        f"conjunction: {names['tnorm']}",
        "disjunction: Maximum",
        "activation: General",
    ]
    lines.append(f"implication: {names['implication']}")
    for condition, term in rules:
        lowered = condition.replace(" IS ", " is ").replace(" AND ", " and ").replace(" OR ", " or ")
        lines.append(f"rule: if {lowered} then {output.name} is {term}")
    peer = fuzzylite.FllImporter().from_string("\n".join(lines))

    def evaluate_batch(columns):
        for name, column in columns.items():
            peer.input_variable(name).value = column
        peer.process()
        return peer.output_variable(0).value

    return evaluate_batch, lambda row: evaluate_batch(
        dict(zip((v.name for v in system.inputs), row, strict=True))
    )
