"""Every built-in operator, registered through the same hooks as any other plugin."""

from fuzzydsl_builtin.evolution.crossovers import fuzzydsl_crossovers as fuzzydsl_crossovers
from fuzzydsl_builtin.evolution.mutations import fuzzydsl_mutations as fuzzydsl_mutations
from fuzzydsl_builtin.evolution.optimisers import fuzzydsl_optimisers as fuzzydsl_optimisers
from fuzzydsl_builtin.evolution.selections import fuzzydsl_selections as fuzzydsl_selections
from fuzzydsl_builtin.formats import fuzzydsl_formats as fuzzydsl_formats
from fuzzydsl_builtin.imputers import fuzzydsl_imputers as fuzzydsl_imputers
from fuzzydsl_builtin.methods import fuzzydsl_methods as fuzzydsl_methods
from fuzzydsl_builtin.methods.gmdh.external_criteria import (
    fuzzydsl_external_criteria as fuzzydsl_external_criteria,
)
from fuzzydsl_builtin.methods.gmdh.splits import fuzzydsl_splits as fuzzydsl_splits
from fuzzydsl_builtin.operators.criteria import fuzzydsl_criteria as fuzzydsl_criteria
from fuzzydsl_builtin.operators.defuzzifiers import fuzzydsl_defuzzifiers as fuzzydsl_defuzzifiers
from fuzzydsl_builtin.operators.functions import fuzzydsl_functions as fuzzydsl_functions
from fuzzydsl_builtin.operators.hedges import fuzzydsl_hedges as fuzzydsl_hedges
from fuzzydsl_builtin.operators.memberships import fuzzydsl_memberships as fuzzydsl_memberships
from fuzzydsl_builtin.operators.negations import fuzzydsl_negations as fuzzydsl_negations
from fuzzydsl_builtin.operators.snorms import fuzzydsl_snorms as fuzzydsl_snorms
from fuzzydsl_builtin.operators.tnorms import fuzzydsl_tnorms as fuzzydsl_tnorms
