# Which optimiser tunes the penguin rules best, and to which criterion?
command: tune
rules: ../penguins.fuzzy
table: ../penguins.csv
repeats: 5
vary:
  optimiser: [evolution_strategy, differential_evolution, cma_es]
  criterion: [rmse, mae]
