# The experiments of the paper behind `impute --method singleton`: one setting at a time, around its best.
# Give it a table without gaps: fuzzydsl study paper.yaml --table TABLE
command: impute
repeats: 10
config:
  impute: {complete_rows: true}
  method: {name: singleton, terms: 6, leave_range: true, holdout: 0}
  optimiser:
    name: evolution_strategy
    parents: 20
    offspring: 50
    survival: plus
    generations: 500
    selection: elitist
    mating: random
    crossover: uniform
    mutation: {name: gaussian, probability: 0.15}
combine: false
vary:
  method.terms: [3, 4, 5, 6, 7]
  optimiser.crossover: [one_point, {name: multi_point, points: 3}, uniform]
  optimiser.selection: [random, roulette, tournament, elitist]
  optimiser.generations: [20, 100, 500, 1000]
  optimiser.mutation.probability: [0.05, 0.15, 0.3, 0.5]
  method.leave_range: [true, false]
