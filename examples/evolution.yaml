seed: 7
criterion: rmse
optimiser:
  name: evolution_strategy
  parents: 20
  offspring: 50
  survival: plus            # or comma
  generations: 500
  selection: elitist        # of survivors; or random, roulette, {name: tournament, size: 3}
  mating: {name: elitist, share: 0.3}  # the selection of mates
  crossover: uniform        # or one_point, {name: multi_point, points: 3}
  mutation: {name: gaussian, probability: 0.15}
