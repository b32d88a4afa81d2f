# The same paper's comparison of (μ + λ) and (μ, λ) strategies.
# Give it a table without gaps: fuzzydsl study paper_populations.yaml --table TABLE
command: impute
repeats: 10
config:
  impute: {complete_rows: true}
  method: {name: singleton, terms: 6, leave_range: true, holdout: 0}
  optimiser: {name: evolution_strategy, generations: 500, mating: random}
variants:
  (10 + 30): {optimiser.survival: plus, optimiser.parents: 10, optimiser.offspring: 30}
  (20 + 50): {optimiser.survival: plus, optimiser.parents: 20, optimiser.offspring: 50}
  (10, 30): {optimiser.survival: comma, optimiser.parents: 10, optimiser.offspring: 30}
  (20, 50): {optimiser.survival: comma, optimiser.parents: 20, optimiser.offspring: 50}
