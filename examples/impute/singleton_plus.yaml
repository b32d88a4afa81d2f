# The paper's best (μ + λ) strategy: the best 20 of parents and offspring together survive.
impute:
  complete_rows: true   # train only on rows without missing values
method:
  name: singleton
  terms: 6              # or a count for each variable, as in {body_mass_g: 7, bill_depth_mm: 4}
  leave_range: true     # triangles may reach past the range of the data
  holdout: 0            # run every generation on every row
criterion: rmse
optimiser:
  name: evolution_strategy
  survival: plus
  parents: 20
  offspring: 50
  generations: 1000
  selection: elitist
  mating: random
  crossover: uniform
  mutation: {name: gaussian, probability: 0.15}
